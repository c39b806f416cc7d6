import { uptime } from 'node:os';
import { durable } from '../../activities/durable.ts';
import type { ScheduleActivities } from '../../activities/schedules.ts';
import { startBatch } from '../app/batch.ts';
import { createContext } from '../app/context.ts';
import { accessOf, redact } from '../app/new-job.ts';
import { rootMessage } from '../core/errors.ts';
import { type BatchResult, lastName, turnStateOf, worstOf } from '../core/fleet/batch.ts';
import type { JobOutcome } from '../core/job.ts';
import type { Alarm, ScheduledRun } from '../core/operations/schedule.ts';
import { engineSettings, spendSettings } from '../core/settings.ts';
import { oneLine } from '../core/text.ts';
import type { Session } from '../engine/session.ts';
import { followJob } from '../jobs/follow.ts';
import { Job } from '../jobs/job.ts';
import { discardJob, isAccepted } from '../jobs/registry.ts';
import { clearAlarm, ringAlarm, setAlarm } from '../operations/alarms.ts';
import { dueAt, openRun, type Schedule, Schedules, withRunClaimed, withRunEnded } from '../operations/schedule.ts';
import { contextFor } from './context.ts';

type Verdict = Pick<ScheduledRun, 'state' | 'note'>;

/** How long Temporal has to ring by itself before the worker asks it to. */
const GRACE_MS = 3000;
const RING_AGAIN_MS = 15_000;
/** Just after waking or booting, a machine may have no network yet. */
const WAKING_MS = 30_000;
const SET_AGAIN_MS = 3_600_000;

/** The runs that an activity in this process is seeing to. */
const attended = new Set<string>();

function verdictOn({ state, reason, result }: JobOutcome<BatchResult>): Verdict {
  const turns = result?.results ?? [];
  if (state === 'cancelled' || turns.length === 0) return { state: turnStateOf(state), note: reason };
  const states = turns.map((turn) => turn.state);
  const worst = states.every((one) => one === 'skipped') ? 'skipped' : worstOf(states);
  const turn = turns.find((one) => one.state === worst);
  if (!turn) return { state: worst };
  const idea = worst === 'succeeded' ? undefined : turn.ideas.find((one) => one.state === worst);
  const said = idea ? `${idea.idea_id}: ${idea.note ?? worst}` : turn.note;
  if (turns.length === 1) return { state: worst, note: said };
  const share = `${states.filter((one) => one === worst).length} of ${turns.length} ${worst}`;
  return { state: worst, note: worst === 'succeeded' ? share : `${share}; ${lastName(turn.path)}: ${said ?? worst}` };
}

/** Starts the run's job as the shell that added the schedule would. Returns why it could not. */
async function start(session: Session, schedule: Schedule, id: string): Promise<string | undefined> {
  const { home } = session.engine;
  const { name, action, place, focus, parallel } = schedule;
  const shell = new Schedules(home).envOf(name);
  if (!shell) return 'Its settings and keys are gone. Add it again with --replace.';
  let hide = (text: string): string => text;
  try {
    // The user config is read afresh, so that a cap which is lowered there holds at once.
    const env = { ...shell, [engineSettings.home.name]: home, [spendSettings.scheduled.name]: '1' };
    const context = contextFor(session, accessOf(createContext(env, home, () => {})));
    hide = (text) => redact(context, text);
    await startBatch(context, { id, action, ...place, focus, parallel, actor: `schedule:${name}` });
    return undefined;
  } catch (error) {
    // Once it is accepted, the sweep sees that it starts.
    return isAccepted(new Job(home, id)) ? undefined : hide(rootMessage(error));
  }
}

async function finishRun(session: Session, name: string, id: string, cancelled: AbortSignal): Promise<Verdict> {
  const { home } = session.engine;
  const schedules = new Schedules(home);
  const schedule = schedules.find(name);
  if (!schedule || openRun(schedule)?.id !== id) return { state: 'skipped' };
  const job = new Job(home, id);
  const refusal = isAccepted(job) ? undefined : await start(session, schedule, id);
  cancelled.addEventListener('abort', () => session.cancelJob(job).catch(() => {}));
  const { state, note }: Verdict = refusal
    ? { state: 'failed', note: refusal }
    : verdictOn(await followJob<BatchResult>(job, {}, async () => {}));
  const ended = { id, state, note: note && oneLine(note, 500) };
  await schedules.change(name, (now) => now && withRunEnded(now, ended, Date.now()));
  return { state };
}

async function claimRun(session: Session, name: string): Promise<{ run?: string }> {
  const { home, name: engine } = session.engine;
  let before: ScheduledRun[] = [];
  const schedule = await new Schedules(home).change(name, (now) => {
    before = now?.runs ?? [];
    return now?.engine === engine ? withRunClaimed(now, Date.now()) : now;
  });
  if (schedule?.engine !== engine) {
    // It was removed while this engine was stopped.
    await clearAlarm(session, name);
    return {};
  }
  // A frequent schedule would fill the list of jobs. What its batches paid for is in jobs of their own.
  for (const { id } of before.filter((run) => !schedule.runs.includes(run))) discardJob(new Job(home, id));
  return { run: openRun(schedule)?.id };
}

export function scheduleActivities(session: () => Session): ScheduleActivities {
  return {
    claimRun: durable(({ schedule }: Alarm) => claimRun(session(), schedule)),
    finishRun: durable(async ({ schedule, run }: Alarm & { run: string }, cancelled) => {
      attended.add(run);
      const { state } = await finishRun(session(), schedule, run, cancelled).finally(() => attended.delete(run));
      return { state };
    }),
  };
}

/**
 * Returns a duty for each second. It puts every schedule into Temporal, which may have lost or changed it, and rings for a
 * run that is owed: after sleep, a stopped engine or a terminated workflow. It returns how many schedules there are.
 */
export function scheduleKeeper(session: Session, log: (error: unknown) => void): () => Promise<number> {
  const { home, name: engine } = session.engine;
  const schedules = new Schedules(home);
  const setAt = new Map<string, number>();
  const ringAt = new Map<string, number>();
  let lastLook = Date.now();
  let wokeAt = performance.now() - uptime() * 1000;

  async function tend(schedule: Schedule): Promise<void> {
    const { name, asked } = schedule;
    const [now, open] = [performance.now(), openRun(schedule)];
    if (now > (setAt.get(name) ?? 0)) {
      setAt.set(name, now + SET_AGAIN_MS);
      await setAlarm(session, schedule);
    }
    const owed = open ? !attended.has(open.id) : asked !== undefined || dueAt(schedule) <= Date.now();
    if (!owed) ringAt.delete(name);
    else if (!ringAt.has(name)) ringAt.set(name, Math.max(now + GRACE_MS, wokeAt + WAKING_MS));
    else if (now >= (ringAt.get(name) as number)) {
      ringAt.set(name, now + RING_AGAIN_MS);
      await ringAlarm(session, schedule);
    }
  }

  return async () => {
    if (Date.now() - lastLook > WAKING_MS) wokeAt = performance.now();
    lastLook = Date.now();
    const own = schedules.all().filter((schedule) => schedule.engine === engine);
    for (const schedule of own) await tend(schedule).catch(log);
    return own.length;
  };
}
