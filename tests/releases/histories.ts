import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import proto from '@temporalio/proto';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { randomHex } from '../../src/system/digest.ts';
import { builtFile } from '../../src/system/installation.ts';

const { History } = proto.temporal.api.history.v1;
const MOST_EVENTS = 400;

/** Blanks what names the machine that made a history. Replay reads none of it. */
function anonymise(node) {
  if (typeof node !== 'object' || node === null || ArrayBuffer.isView(node)) return;
  for (const name of ['identity', 'stackTrace', 'binaryChecksum']) if (node[name]) node[name] = '';
  if (node.normalName) node.name = 'sticky';
  Object.values(node).forEach(anonymise);
}

/** Saves the histories that a test file's engine holds, for `npm run record`. */
export async function saveHistories(address, folder) {
  const connection = await Connection.connect({ address });
  mkdirSync(folder, { recursive: true });
  for await (const { workflowId, history } of new Client({ connection }).workflow.list().intoHistories()) {
    if (history.events.length > MOST_EVENTS) continue;
    anonymise(history);
    const bytes = Buffer.from(History.encode(history).finish()).toString('base64');
    writeFileSync(join(folder, randomHex(12)), JSON.stringify({ workflowId, bytes }));
  }
  await connection.close();
}

const decode = ({ workflowId, bytes }) => ({ workflowId, history: History.decode(Buffer.from(bytes, 'base64')) });

export const typeOf = (saved) =>
  decode(saved).history.events[0].workflowExecutionStartedEventAttributes.workflowType.name;

export const readHistories = (file) => JSON.parse(gunzipSync(readFileSync(file)).toString());

/** Each history's error under today's workflows, in order. Signatures are not checked, so no key is needed. */
export async function replayErrors(histories) {
  Runtime.install({ logger: new DefaultLogger('ERROR', () => {}) });
  const errors = [];
  const options = { workflowBundle: { codePath: builtFile('workflows.js') } };
  for await (const { error } of Worker.runReplayHistories(options, histories.map(decode))) errors.push(error?.message);
  return errors;
}

/** What a history shows of its workflow: each kind of step after each other kind, and how it ended or where it waits. */
function featuresOf(saved) {
  const { events } = decode(saved).history;
  const steps = events.flatMap((event) => {
    const kind = event.attributes;
    const { activityType, signalName, workflowType } = event[kind];
    return kind.startsWith('workflowTask') || /^activityTask(Started|Completed)/.test(kind)
      ? []
      : [activityType?.name ?? signalName ?? `${kind} ${workflowType?.name}`];
  });
  return [...steps, 'end'].map((step, index) => `${steps[0]}: ${steps[index - 1]}, ${step}`);
}

/** Keeps the few histories that between them show everything that the saved ones, and those kept before, do. */
export async function keepHistories(folder, file) {
  const fresh = readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')));
  const all = [...fresh, ...(existsSync(file) ? readHistories(file) : [])];
  // Those into which a test has put a forged payload replay only with their key.
  const errors = await replayErrors(all);
  const sound = all.filter((_, index) => !errors[index]).sort((one, other) => one.bytes.length - other.bytes.length);
  const seen = new Set();
  const kept = sound.filter((saved) => {
    const before = seen.size;
    for (const feature of featuresOf(saved)) seen.add(feature);
    return seen.size > before;
  });
  writeFileSync(file, gzipSync(JSON.stringify(kept), { level: 9 }));
  const refused = all.filter((_, index) => errors[index]).map(typeOf);
  return `Kept ${kept.length} of ${all.length} histories. These did not replay: ${refused.join(', ') || 'none'}.`;
}
