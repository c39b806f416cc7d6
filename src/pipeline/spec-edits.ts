import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../core/errors.ts';
import { isBefore, type RunRecord } from '../core/run.ts';
import { plain } from '../core/text.ts';
import { landingsOf } from '../executor/landed.ts';
import type { Job } from '../jobs/job.ts';
import { readUserText } from '../system/files.ts';
import { runFolders } from './run-files.ts';

/** Whether a run that waits has written no code yet, so that its spec may still change. A cap can stop it between phases. */
export const isUncoded = (job: Job, { stage, judgements }: RunRecord): boolean =>
  !isBefore('execute', stage) && judgements.length === 0 && landingsOf(job).length === 0;

/** The spec as a person has rewritten it in the run's folder, if they have. */
export function editedSpec(
  job: Job,
  { spec, negotiation, waitsFor }: RunRecord,
): { path: string; text: string } | undefined {
  const written = Object.entries({ 'spec-draft.md': negotiation.at(-1)?.spec, 'spec-final.md': spec });
  // The discovery run's folder holds the files of whichever run came last.
  const folders = runFolders(job).slice(0, waitsFor ? undefined : 1);
  const edits = folders.flatMap((folder) =>
    written.flatMap(([name, ref]) => {
      const path = join(folder, name);
      if (!ref || !existsSync(path)) return [];
      // A colour code that was pasted with a heading would hide its phase.
      const text = plain(readUserText(path)).trim();
      return text === plain(job.read(ref)).trim() ? [] : [{ path, text: `${text}\n` }];
    }),
  );
  const other = edits.find(({ text }) => text !== edits[0]?.text);
  if (other)
    throw new UserError(`${edits[0]?.path} and ${other.path} have been edited differently. Delete one of them.`);
  return edits[0];
}
