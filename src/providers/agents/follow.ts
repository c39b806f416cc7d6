import { join } from 'node:path';
import { breakerReason } from '../../core/breaker.ts';
import { CallError } from '../../core/errors.ts';
import { jsonLines, lineReader } from '../../system/line-reader.ts';
import { classifyFailure } from '../failures.ts';
import type { ProviderCall } from '../provider.ts';
import type { Stream } from './description.ts';

/** What a CLI would retry is transient, unless its words say better. */
function retriedFailure(message: string): CallError {
  const failure = classifyFailure(message);
  return failure.kind === 'fatal' ? new CallError('transient', message) : failure;
}

/** Reads a CLI's output as it grows. It starts from the top, so a worker that adopts the process misses nothing. */
export function followStream<Event>(stream: Stream<Event>, { dir, maxTurns, spent }: ProviderCall) {
  const [newOutput, newLog] = [lineReader(join(dir, 'stdout')), lineReader(join(dir, 'stderr'))];
  const events: Event[] = [];
  const toolCalls: string[] = [];
  const turns = new Set<unknown>();
  let runaway: string | undefined;
  let retried: string | undefined;
  let overCap: CallError | undefined;

  function catchUp(): void {
    const known = events.length;
    for (const event of jsonLines<Event>(newOutput())) {
      events.push(event);
      toolCalls.push(...stream.toolCalls(event).map((toolCall) => JSON.stringify(toolCall)));
      const turn = stream.turn(event);
      if (turn !== undefined) turns.add(turn);
      runaway ??= breakerReason(toolCalls, turns.size, maxTurns);
      retried ??= stream.retrying?.({ event });
    }
    const usage = events.length > known && stream.usage(events);
    if (usage)
      spent(usage, stream.model?.(events)).catch((error) => {
        overCap = error;
      });
    if (stream.retrying) for (const log of newLog()) retried ??= stream.retrying({ log });
  }

  const current =
    <Value>(read: () => Value) =>
    (): Value => {
      catchUp();
      return read();
    };
  return {
    /** Why the process must be stopped now. */
    watch: current(() => runaway ?? (overCap && 'a spend cap was reached') ?? (retried && 'it began to retry')),
    events: current(() => events),
    /** What the CLI was stopped for, if that was a cap or a failure that it began to retry. */
    failure: current(() => (runaway ? undefined : (overCap ?? (retried ? retriedFailure(retried) : undefined)))),
  };
}
