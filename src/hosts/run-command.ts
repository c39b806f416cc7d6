import { closeSync, existsSync, openSync, readSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Printed, SentCommand } from '../core/hosts/types.ts';
import type { Env } from '../core/setting.ts';
import { pipelineSettings } from '../core/settings.ts';
import { builtFile } from '../system/installation.ts';
import { news } from '../system/news.ts';
import { type Finished, runSupervised } from '../system/supervised.ts';
import type { Guest } from './guest.ts';
import { despiteOutage, type Key, type Store } from './store.ts';
import { underTerms } from './terms.ts';

export const commandKey = (id: string): Key => `commands/${id}`;
export const printedKey = (id: string, piece: number): Key => `commands/${id}.${piece}`;

const POLL_MS = 150;
const PIECE_BYTES = 2 ** 20;
const LONGEST_MS = 7 * 86_400_000;

export interface Runner {
  store: Store;
  env: Env;
  repos: string[];
  redact(text: string): string;
}

/** The last piece that was cut, and where the next begins. It is kept before it is sent, so a restart cuts the same pieces. */
interface Place {
  piece: number;
  printed?: Printed;
  stdout: number;
  stderr: number;
}

/** Whole lines only while the file still grows, so that neither a character nor a secret is cut in two. */
function bytesFrom(path: string, offset: number, isComplete: boolean): Buffer {
  if (!existsSync(path)) return Buffer.alloc(0);
  const [file, buffer] = [openSync(path, 'r'), Buffer.allocUnsafe(PIECE_BYTES)];
  const bytes = buffer.subarray(0, readSync(file, buffer, 0, PIECE_BYTES, offset));
  closeSync(file);
  if (isComplete && bytes.length < PIECE_BYTES) return bytes;
  return bytes.subarray(0, bytes.lastIndexOf('\n') + 1 || (bytes.length < PIECE_BYTES ? 0 : PIECE_BYTES));
}

function lastWords({ end, exitCode }: Finished): Printed {
  if (end === 'exited') return { stdout: '', stderr: '', exitCode: exitCode ?? 1 };
  const stderr =
    'error: The command was cut off on its host. Any job that it started goes on: see "e3d-pilot jobs list".\n';
  return { stdout: '', stderr, exitCode: 1 };
}

async function forward(
  { store, redact }: Runner,
  guest: Guest,
  running: Promise<Finished>,
  signal: AbortSignal,
): Promise<void> {
  let finished: Finished | undefined;
  const ended = running.then((result) => {
    finished = result;
  });
  // It is looked at between pieces, and may be cancelled while one is being sent.
  ended.catch(() => {});
  let place = guest.find<Place>('place.json') ?? { piece: 0, stdout: 0, stderr: 0 };
  // The command runs on whatever becomes of the store, so its output waits for that to come back.
  const send = ({ piece, printed }: Place) =>
    printed && despiteOutage(() => store.put(printedKey(guest.id, piece), printed), LONGEST_MS, signal);
  await send(place);
  while (place.printed?.exitCode === undefined) {
    await Promise.race([ended, sleep(POLL_MS)]);
    const end = finished;
    const [out, err] = (['stdout', 'stderr'] as const).map((name) =>
      bytesFrom(guest.path(`process/${name}`), place[name], end !== undefined),
    ) as [Buffer, Buffer];
    const hasNews = out.length + err.length > 0;
    if (!hasNews && !end) continue;
    const printed = end && !hasNews ? lastWords(end) : { stdout: redact(String(out)), stderr: redact(String(err)) };
    place = { piece: place.piece + 1, printed, stdout: place.stdout + out.length, stderr: place.stderr + err.length };
    guest.writeJson('place.json', place);
    await send(place);
  }
}

/** Runs another host's command here, once, as a process that a restarted worker adopts. What it prints goes to the store. */
export async function runCommand(runner: Runner, guest: Guest, signal: AbortSignal): Promise<void> {
  const { store, env, repos } = runner;
  // One that its sender has given up on is gone, and so is never begun.
  const command = guest.find<SentCommand>('command.json') ?? (await store.get<SentCommand>(commandKey(guest.id)));
  if (!command) return;
  if (!repos.includes(command.repo)) {
    const stderr = `error: That worker does not serve ${command.repo}. Start it with --repo for that repository.\n`;
    return store.put(printedKey(guest.id, 1), { stdout: '', stderr, exitCode: 1 } satisfies Printed);
  }
  if (!guest.has('command.json')) news.emit('guest', 'command', command.verb);
  guest.writeJson('command.json', command, true);
  await store.discard(commandKey(guest.id));
  const files = Object.entries(command.files).map(([option, text], index) => [
    option,
    guest.path(guest.write(`files/${index}.json`, text)),
  ]);
  const running = runSupervised({
    dir: guest.path('process'),
    argv: [process.execPath, builtFile('sent-command.cjs')],
    cwd: command.repo,
    env: { ...underTerms(env, command.terms), [pipelineSettings.actor.name]: command.actor },
    input: JSON.stringify({ ...command, files: Object.fromEntries(files) }),
    timeoutMs: LONGEST_MS,
    signal,
  });
  await guest.during(signal, () => forward(runner, guest, running, signal));
}
