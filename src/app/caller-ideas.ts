import { join, relative } from 'node:path';
import { verdictText } from '../core/debate/result.ts';
import type { Consensus } from '../core/debate/types.ts';
import type { Idea } from '../core/ideas/types.ts';
import { LIMITS } from '../core/limits.ts';
import { fenced, idStamp, oneLine, paragraphs, unixLines } from '../core/text.ts';
import { issueOf } from '../ledger/identity.ts';
import { stateFolder } from '../ledger/layout.ts';
import { randomHex } from '../system/digest.ts';
import { writeWhole } from '../system/files.ts';
import { requireVouchedConfig } from './caller-config.ts';
import { loadOptionalConfig } from './config.ts';
import type { Context } from './context.ts';
import type { PlainDecision } from './decisions.ts';
import { type GateOptions, openCase, tryGate } from './gate.ts';
import { redact } from './new-job.ts';
import { noteIdea } from './notes.ts';
import { recordCandidate } from './propose.ts';

/** The debate that an idea came from. */
export interface Source {
  question?: string;
  final_answer?: string;
  consensus?: Consensus;
  dissent?: string;
  providers?: string[];
  positions?: { provider: string; text: string }[];
  /** Set when this is our own record of it, and not what the caller says. */
  debate_id?: string;
}

function evidenceOf(
  { question, providers, positions = [], debate_id }: Source,
  verdict: string,
  actor: string,
): string {
  return paragraphs(
    '# Debate',
    debate_id ? `From the record of ${debate_id}.` : `As reported by ${actor}, and not checked against any record.`,
    question && `## Question\n\n${fenced(question)}`,
    `## Verdict\n\n${fenced(verdict)}`,
    providers && `Providers: ${oneLine(providers.join(', '))}`,
    ...positions.map(({ provider, text }) => `## Position of ${oneLine(provider)}\n\n${fenced(text)}`),
  );
}

/** Records an idea, and beside it the debate that it came from. */
export async function proposeWithSource(
  context: Context,
  options: { repo: string; actor: string; title: string; rationale: string; category: string; source?: Source },
): Promise<{ idea: Idea; runId: string; evidence?: string }> {
  const { repo, actor, title, rationale, category, source } = options;
  // The config says which vendor checks the idea for repeats, and which project gets its card.
  const { providers, tracking } = loadOptionalConfig(repo);
  if (providers?.dedup || tracking) await requireVouchedConfig(context, repo);
  const runId = `mcp-propose-${idStamp()}-${randomHex(6)}`;
  const scores = { attraction: 0, retention: 0, revenue: 0, effort: 'unknown' };
  const candidate = { title: oneLine(title, LIMITS.titleChars), summary: unixLines(rationale), category, scores };
  const { idea } = await recordCandidate(context, { repo, runId, actor, candidate });
  return { idea, runId, evidence: source && (await recordSource(context, { repo, actor }, idea, source)) };
}

/** Files the debate beside the ledger, and notes its verdict on the idea. Returns the file's path in the repository. */
export async function recordSource(
  context: Context,
  { repo, actor }: { repo: string; actor: string },
  idea: Idea,
  source: Source,
): Promise<string> {
  const { final_answer = 'not given', consensus = 'unknown', dissent = 'not reported' } = source;
  const verdict = verdictText({ final_answer, consensus, dissent: { present: null, summary: dissent } });
  const path = join(stateFolder(repo), 'debates', `${idea.idea_id}.md`);
  writeWhole(path, redact(context, evidenceOf(source, verdict, actor)));
  const evidence = relative(repo, path);
  const text = verdict.slice(0, LIMITS.noteChars);
  await noteIdea(context, { repo, id: idea.idea_id, actor, text, evidence, decision: true });
  return evidence;
}

/** A config that cannot be read names none, and keeps nobody from deciding. */
function namesProject(repo: string): boolean {
  try {
    return loadOptionalConfig(repo).tracking !== undefined;
  } catch {
    return false;
  }
}

/** The idea that a person is about to be asked about. Throws what the gate would, so that they are not asked in vain. */
export async function previewDecision(context: Context, signal: PlainDecision, options: GateOptions) {
  const subject = await openCase(context, options);
  const { root } = subject.repository;
  if (namesProject(root)) await requireVouchedConfig(context, root);
  const { idea, digest } = subject;
  return { idea, digest, closesIssue: issueOf(idea), isNeeded: tryGate(subject, { signal }) };
}
