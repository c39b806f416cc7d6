/** Sizes past which input is refused. docs/reference.md lists them. */
export const LIMITS = {
  questionChars: 2_000_000,
  /** One answer of a model. */
  replyChars: 8_000_000,
  seats: 16,
  rounds: 20,
  coders: 64,
  planTasks: 2000,
  filesPerTask: 200,
  /** The part of a plan that enters workflow history: ids, dependencies and file names. */
  planGraphChars: 500_000,
  /** In one model's reply. */
  candidates: 20,
  fleetRepositories: 1000,
  titleChars: 200,
  summaryChars: 50_000,
  /** One candidate, as JSON. */
  candidateChars: 200_000,
  specChars: 500_000,
  noteChars: 8000,
  /** Configs, candidates and other files that users write. */
  fileBytes: 8 * 2 ** 20,
  /** What one provider process or command may print, and a model's API may send in one response. */
  outputBytes: 64 * 2 ** 20,
  patchBytes: 64 * 2 ** 20,
} as const;
