/** Sizes past which input is refused. docs/reference.md lists them. */
export const LIMITS = {
  questionChars: 2_000_000,
  seats: 16,
  rounds: 20,
  titleChars: 200,
  summaryChars: 50_000,
  noteChars: 8000,
  /** Configs, candidates and other files that users write. */
  fileBytes: 8 * 2 ** 20,
  /** What one provider process or command may print. */
  outputBytes: 64 * 2 ** 20,
  patchBytes: 64 * 2 ** 20,
} as const;
