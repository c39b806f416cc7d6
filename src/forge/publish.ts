import { rootMessage, UserError } from '../core/errors.ts';
import { oneLine } from '../core/text.ts';
import type { Origin } from '../git/origin.ts';
import type { RawPull } from './dialect.ts';
import type { Forge, Publication } from './forge.ts';
import { clipped, isFromDefaultBranch, type Pulls, TITLE_CHARS } from './pulls.ts';
import { diverged, requireOpen, requireOwnBranch } from './refusals.ts';

async function label({ dialect }: Pulls, number: number, wanted: string[]): Promise<string[]> {
  const names = wanted.map((name) => name.trim()).filter(Boolean);
  if (names.length === 0) return [];
  try {
    const present = (await dialect.addLabels(number, names)).map((name) => name.toLowerCase());
    return names
      .filter((name) => !present.includes(name.toLowerCase()))
      .map((name) => `The label "${oneLine(name)}" does not exist. Create it, or remove it from pr.labels.`);
  } catch (error) {
    return [`The labels were not set. ${rootMessage(error)}`];
  }
}

function create(pulls: Pulls, publication: Publication): Promise<RawPull> {
  const { title, body, branch } = publication;
  return pulls.dialect
    .create({ ...publication, title: oneLine(title, TITLE_CHARS), body: clipped(body) })
    .catch(async (error) => {
      // It may have been made all the same, or by someone else at the same moment.
      const made = await pulls.openFrom(branch).catch(() => undefined);
      if (made) return made;
      throw error;
    });
}

export async function publish(pulls: Pulls, origin: Origin, publication: Publication): ReturnType<Forge['publish']> {
  requireOwnBranch(publication);
  const { branch, base, commit, draft, labels } = publication;
  const earlier = await pulls.from(branch, base);
  if (earlier) {
    requireOpen(pulls.read(earlier));
    if (isFromDefaultBranch(earlier))
      throw new UserError(`${branch} is the default branch, and work is never pushed to it. Change it by hand.`);
  }
  await origin.push(commit, branch).catch((error) => {
    throw /\[rejected\].*\((?:non-fast-forward|fetch first)\)/.test(error.message) ? diverged(branch) : error;
  });
  const raw = earlier ? await pulls.get(pulls.read(earlier)) : await create(pulls, publication);
  // A forge takes a moment to notice a push.
  const pull = { ...pulls.read(raw), headSha: commit };
  requireOpen(pull);
  // A repeat may follow a crash before the labels were set. With a new commit, they stay as people have left them.
  const warnings = !earlier || earlier.head.sha === commit ? await label(pulls, raw.number, labels) : [];
  if (!earlier && draft && !pull.draft)
    warnings.push('This repository has no drafts, so the pull request is ready for review.');
  if (pull.base !== base) warnings.push(`The pull request's base has been changed from ${base} to ${pull.base}.`);
  return { pull, warnings };
}
