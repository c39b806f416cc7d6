import { globsOverlap } from './globs.ts';
import type { GuardSettings } from './guards.ts';
import { FENCE, linesOf } from './replies.ts';

export interface Phase {
  number: number;
  title: string;
  body: string;
  touches: string[];
  read: string[];
  verify: string[];
  model?: string;
  /** Numbers of the phases that must land first. */
  after: number[];
}

export interface Spec {
  title: string;
  headings: string[];
  phases: Phase[];
  /** Annotations that mean nothing, such as a mistyped check, which would otherwise never run. */
  unknown: string[];
}

const SECTIONS = ['Overview', 'Goals', 'Non-Goals', 'Existing Files', 'Shared Constraints'];
const HEADING = /^ {0,3}(#{1,6})[ \t]+(.*)$/;
/** The value is absent when the comment lacks its `=`, or does not end on the line. */
const ANNOTATION = /<!--\s*((?:pilot|runner|codex):\s?([\w-]+))(?:\s*=(.{0,10000}?)-->)?/gi;
const KEYS = ['touches', 'read', 'verify', 'model', 'after'];

function annotate(phase: Phase, line: string, ordered: Set<Phase>, unknown: string[]): void {
  for (const [, name = '', word = '', raw] of line.matchAll(ANNOTATION)) {
    const [key, value] = [word.toLowerCase(), raw?.trim()];
    if (value === undefined || !KEYS.includes(key)) unknown.push(name);
    if (!value) continue;
    if (key === 'touches' || key === 'read' || key === 'verify') phase[key].push(value);
    if (key === 'model') phase.model = value;
    if (key === 'after') {
      ordered.add(phase);
      if (value.toLowerCase() !== 'none') phase.after.push(...value.split(',').map(Number));
    }
  }
}

/** Reads a spec's structure. Code fences hold examples, so nothing inside one counts. */
export function parseSpec(text: string): Spec {
  const spec: Spec = { title: '', headings: [], phases: [], unknown: [] };
  const ordered = new Set<Phase>();
  let open: { phase: Phase; level: number } | undefined;
  let fence: string | undefined;
  for (const line of linesOf(text)) {
    const [, marks, language] = FENCE.exec(line) ?? [];
    if (fence === undefined) fence = marks;
    else if (marks?.startsWith(fence) && !language) fence = undefined;

    const [, hashes, heading = ''] = (fence === undefined && HEADING.exec(line.replace(/\p{Zs}/gu, ' '))) || [];
    if (hashes === '#' && !spec.title && spec.headings.length === 0) spec.title = heading.trim();
    else if (hashes) {
      spec.headings.push(
        heading
          .replace(/[*_:#]/g, '')
          .trim()
          .toLowerCase(),
      );
      if (open && hashes.length <= open.level) open = undefined;
      const [, number, title = ''] = /\bPhase\s+(\d{1,6})\b[\s:.–—*-]*(.*)/i.exec(heading) ?? [];
      if (number && !open) {
        const name = title.replace(ANNOTATION, '').replaceAll('**', '').trim() || `Phase ${number}`;
        const phase = { number: Number(number), title: name, body: '', touches: [], read: [], verify: [], after: [] };
        spec.phases.push(phase);
        open = { phase, level: hashes.length };
      }
    }
    if (!open) continue;
    open.phase.body += `${line}\n`;
    if (fence === undefined) annotate(open.phase, line, ordered, spec.unknown);
  }
  spec.phases.sort((one, other) => one.number - other.number);
  spec.phases.forEach((phase, index) => {
    const previous = spec.phases[index - 1];
    if (previous && !ordered.has(phase)) phase.after = [previous.number];
  });
  return spec;
}

function phaseProblems(phase: Phase, earlier: number[], protectedPaths: string[]): string[] {
  const problems: string[] = [];
  if (earlier.includes(phase.number)) problems.push('appears twice');
  if (phase.touches.length === 0) problems.push('has no <!-- pilot:touches=GLOB --> line');
  if (!phase.after.every((number) => earlier.includes(number))) {
    problems.push('has a pilot:after that names something other than earlier phases');
  }
  for (const glob of phase.touches) {
    if (/^\/|(^|\/)\.\.(\/|$)/.test(glob)) problems.push(`touches ${glob}, which is outside the repository`);
    const guarded = protectedPaths.find((path) => globsOverlap(glob, path));
    if (guarded) problems.push(`touches ${glob}, which overlaps the protected path ${guarded}`);
  }
  return problems.map((problem) => `Phase ${phase.number} ${problem}`);
}

/** Why the spec cannot be run, in words that its drafter can act on. */
export function specProblems(spec: Spec, guards: GuardSettings, maxPhases: number): string[] {
  const { title, headings, phases, unknown } = spec;
  if (phases.length > maxPhases) return [`it has ${phases.length} phases, and the limit is ${maxPhases}`];
  const missing = SECTIONS.filter((name) => !headings.includes(name.toLowerCase()));
  const files = new Set(phases.flatMap(({ touches }) => touches)).size;
  const numbers = phases.map(({ number }) => number);
  return [
    !title && 'it does not start with a "# Title" line',
    missing.length > 0 && `it lacks the headings ${missing.join(', ')}`,
    unknown.length > 0 &&
      `it has the unknown annotation ${unknown[0]} (write <!-- pilot:KEY=VALUE --> on one line, with one of ${KEYS.join(', ')})`,
    phases.length === 0 && 'it has no "## Phase 1 - Title" section',
    files > (guards.maxFiles ?? Infinity) && `it touches ${files} paths, and max_diff_files is ${guards.maxFiles}`,
    ...phases.flatMap((phase, index) => phaseProblems(phase, numbers.slice(0, index), guards.protectedPaths)),
  ].filter((problem) => problem !== false);
}
