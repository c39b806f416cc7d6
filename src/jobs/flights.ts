export interface Flight {
  job?: string;
  result: Promise<unknown>;
  abort: AbortController;
}

const flights = new Map<string, Flight>();

/**
 * Starts the work, or joins it if this process is already doing it. After a server outage, or when a workflow
 * continues as new, the same activity is asked for again while it is still under way, and must not run twice.
 */
export function joinFlight(
  key: string,
  job: string | undefined,
  work: (signal: AbortSignal) => Promise<unknown>,
): Flight {
  let flight = flights.get(key);
  if (!flight) {
    const abort = new AbortController();
    const result = Promise.resolve(abort.signal)
      .then(work)
      .finally(() => flights.delete(key));
    flight = { job, abort, result };
    flights.set(key, flight);
  }
  return flight;
}

/** Cancels everything that this process is doing for the job, and waits until it has stopped. */
export async function groundFlights(job: string): Promise<void> {
  const own = [...flights.values()].filter((flight) => flight.job === job);
  for (const { abort } of own) abort.abort();
  await Promise.allSettled(own.map(({ result }) => result));
}
