const LONGEST_PATTERN = 3;
const REPEATS = 4;

/**
 * Why an agent must be stopped, or undefined. `toolCalls` holds each call's name and exact arguments, in order, and
 * never its result: a loop that gets a different timestamp back each time is still a loop.
 */
export function breakerReason(toolCalls: string[], turns: number, maxTurns: number): string | undefined {
  for (let length = 1; length <= LONGEST_PATTERN; length++) {
    const recent = toolCalls.slice(-length * REPEATS);
    if (recent.length === length * REPEATS && recent.every((call, index) => call === recent[index % length])) {
      return `it repeated the same tool ${length === 1 ? 'call' : 'calls'} ${REPEATS} times`;
    }
  }
  return turns > maxTurns ? `it took more than ${maxTurns} turns` : undefined;
}
