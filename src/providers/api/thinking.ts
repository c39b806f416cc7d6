import { THINKING_LEVELS, type Thinking } from '../../core/provider-spec.ts';

/** The level nearest to the one asked for, among those from `lowest` to `highest`. */
export function within(level: Thinking, lowest: Thinking, highest: Thinking): Thinking {
  const rank = (name: Thinking): number => THINKING_LEVELS.indexOf(name);
  return rank(level) < rank(lowest) ? lowest : rank(level) > rank(highest) ? highest : level;
}

/** The level as OpenAI's API, and those modelled on it, spell it. */
export function reasoningEffort(level?: Thinking, lowest: Thinking = 'minimal', highest: Thinking = 'xhigh') {
  return level === 'off' ? 'none' : level && within(level, lowest, highest);
}

/** For models that take a number of tokens in place of a level. */
export const THINKING_BUDGETS: Record<Thinking, number> = {
  off: 0,
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 24_576,
};

/** Claude takes a budget up to version 4.5, and a level after it. */
export function claudeThinking(model: string, level?: Thinking) {
  if (!level) return {};
  if (level === 'off') return { thinking: { type: 'disabled' } };
  return /claude-3|-4-(?:[015]\b|\d{8})/.test(model)
    ? { thinking: { type: 'enabled', budgetTokens: THINKING_BUDGETS[level] } }
    : { thinking: { type: 'adaptive' }, effort: within(level, 'low', 'max') };
}
