import type { GuardSettings } from '../guards.ts';
import type { Ref } from '../job.ts';
import { LIMITS } from '../limits.ts';
import { parseNegotiation, specDiff } from '../objections.ts';
import { specFence, statusBlock, Unreadable } from '../replies.ts';
import {
  type Judgement,
  type Opinion,
  PIPELINE_REQUEST,
  type PipelineRequest,
  type Round,
  WORKSPACE,
  type Workspace,
} from '../run.ts';
import { parseSpec, specProblems } from '../spec.ts';
import { fenced, oneLine, paragraphs } from '../text.ts';
import type { Artifacts, Ask } from './ask.ts';
import { groundRules, readVerdict, remarkOn, VERDICT_RULES } from './execute.ts';

/** What people have said since the idea was approved. */
export function laterWord({ feedback, revision, guidance }: PipelineRequest): string[] {
  const about = revision
    ? 'What is to be changed in the open pull request; this outranks the spec'
    : 'Why the previous attempt was not accepted';
  return [
    ...(feedback ? [`# ${about}\n\n${fenced(feedback)}`] : []),
    ...guidance.map(
      (text) => `# Guidance from the person in charge, which settles what it speaks of\n\n${fenced(text)}`,
    ),
  ];
}

/** The opening that all of a run's prompts share. */
function opening(artifacts: Artifacts): string {
  const request = artifacts.readJson<PipelineRequest>(PIPELINE_REQUEST);
  return paragraphs(
    'A person approved the idea below for the repository in your working folder. Read what you need there, and change nothing.',
    `# The idea: ${request.title}\n\n${request.summary}`,
    request.background &&
      `# What has been done for it in the other repositories, which you cannot open\n\n${request.background}`,
    ...laterWord(request),
    groundRules(artifacts.readJson<Workspace>(WORKSPACE)),
  ).trimEnd();
}

export function objections(opinions: Opinion[], artifacts: Artifacts): string[] {
  return opinions
    .filter(({ approved }) => !approved)
    .map(({ reply }, index) => `## Objection ${index + 1}\n\n${fenced(artifacts.read(reply))}`);
}

const specFormat = (maxPhases: number): string => `Reply in exactly this form:

\`\`\`\`spec
# <Title>
## Overview
## Goals
## Non-Goals
## Existing Files
## Shared Constraints
## Phase 1 - <Title>
<!-- pilot:touches=<one path or glob; repeat the line for each> -->
<!-- runner:read=<a file to read first; optional, repeatable> -->
<!-- runner:verify=<a non-interactive shell command that checks this phase; optional, repeatable> -->
### Requirements
### Acceptance Criteria
\`\`\`\`
---DRAFT-STATUS---
status: <ok, or too-large if the idea cannot fit the rules>
reason: <one line>

Use as few phases as the work needs, and at most ${maxPhases}. Each goes to a coder who sees only the spec and the \
repository, and each must leave the repository working. A phase waits for the one before it; where it need not, add \
<!-- pilot:after=none --> or <!-- pilot:after=1,2 --> so that phases run at once. Include tests.`;

/** Why a draft, or a person's edit of one, cannot be run. */
export const problemsOfSpec = (text: string, guards: GuardSettings, maxPhases: number): string[] =>
  text.length > LIMITS.specChars
    ? [`it is over ${LIMITS.specChars} characters`]
    : specProblems(parseSpec(text), guards, maxPhases);

export const draft: Ask<{ previous?: Round }, { tooLarge?: string }> = {
  stage: 'draft',
  access: 'read',
  prompt({ previous }, artifacts) {
    return paragraphs(
      opening(artifacts),
      previous && `# Your last spec\n\n${fenced(artifacts.read(previous.spec), 'markdown')}`,
      ...objections(previous?.opinions ?? [], artifacts),
      '# Your task',
      previous
        ? 'Revise the spec to answer every objection and any guidance, and give all of it again. Where one is mistaken, say why in the spec.'
        : 'Write the spec from which coders will implement the idea. Ground it in the files that exist.',
      specFormat(artifacts.readJson<PipelineRequest>(PIPELINE_REQUEST).maxPhases),
    );
  },
  parse(reply, _input, artifacts) {
    const { status, reason, before } = statusBlock(reply, 'DRAFT-STATUS', ['ok', 'too-large']);
    if (status === 'too-large') return { brief: { tooLarge: oneLine(reason) } };
    const document = specFence(before);
    const { guards } = artifacts.readJson<Workspace>(WORKSPACE);
    const { maxPhases } = artifacts.readJson<PipelineRequest>(PIPELINE_REQUEST);
    const problems = problemsOfSpec(document, guards, maxPhases);
    if (problems.length > 0) throw new Unreadable(`the spec cannot be run: ${problems.join('; ')}`);
    return { brief: {}, document };
  },
};

export const negotiate: Ask<{ spec: Ref; previous?: Round }, { approved: boolean }> = {
  stage: 'negotiate',
  access: 'read',
  prompt({ spec, previous }, artifacts) {
    const text = artifacts.read(spec);
    const changes = previous && (specDiff(artifacts.read(previous.spec), text).join('\n') || 'Nothing.');
    return paragraphs(
      opening(artifacts),
      `# The spec\n\n${fenced(text, 'markdown')}`,
      changes && `# What has changed since the last round\n\n${fenced(changes, 'diff')}`,
      previous?.opinions.some(({ approved }) => !approved) && '# What it was revised to answer',
      ...objections(previous?.opinions ?? [], artifacts),
      `# Your task

Judge whether coders who follow this spec will deliver the idea, safely and within the rules. Check its claims against \
the repository, and its verify commands for anything harmful. Ask for a revision only for a fault that would make the \
result wrong, unsafe or untested, and say how to mend it; the drafter does the rewriting. After the first \
round, judge whether the objections were met, and raise a new one only if it is a blocker. List up to five, or none:

---OBJECTIONS---
- severity: <blocker, should-fix or nit>
  what_goes_wrong: <in plain words>
  where: <the part of the spec>
  fix: <what to change>

End with:

---STATUS---
status: <approved or revise>
reason: <one line>`,
    );
  },
  parse: (reply) => ({ brief: { approved: parseNegotiation(reply).status === 'approved' } }),
  remark: remarkOn,
};

export const review: Ask<{ spec: Ref; judgement: Judgement; earlier: Opinion[] }, { approved: boolean }> = {
  stage: 'review',
  access: 'read',
  prompt({ spec, judgement: { patch, verification }, earlier }, artifacts) {
    return paragraphs(
      opening(artifacts),
      `# The spec\n\n${fenced(artifacts.read(spec), 'markdown')}`,
      `# The whole change, which your working folder already holds\n\n${fenced(artifacts.read(patch), 'diff')}`,
      `# Verification\n\n${artifacts.read(verification.report).trim()}`,
      earlier.some(({ approved }) => !approved) && '# What it was repaired to answer',
      ...objections(earlier, artifacts),
      `# Your task\n\nReview the change. ${VERDICT_RULES}`,
    );
  },
  parse: readVerdict,
  remark: remarkOn,
};
