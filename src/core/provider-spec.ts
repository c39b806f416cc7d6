/** What a call may touch: nothing, the repository's files, or a worktree that it changes. */
export type Access = 'text' | 'read' | 'edit';

export const THINKING_LEVELS = ['off', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Thinking = (typeof THINKING_LEVELS)[number];

export interface ProviderSpec {
  name: string;
  model?: string;
  thinking?: Thinking;
}

// Model ids hold ":", "/" and "@" of their own, so only a known level counts as the thinking suffix.
export const PROVIDER_SPEC = new RegExp(
  `^([A-Za-z0-9][\\w.-]*)(?::(\\w[\\w.:/@+\\[\\]-]*?))??(?:@(${THINKING_LEVELS.join('|')}))?$`,
);

/** Reads `name`, `name:model` or either with `@level`. */
export function parseProviderSpec(text: string): ProviderSpec | undefined {
  const [, name, model, thinking] = PROVIDER_SPEC.exec(text) ?? [];
  return name ? { name, model, thinking: thinking as Thinking | undefined } : undefined;
}

/** The provider and model, and apart from them the thinking level. */
export function splitThinking(text: string): [string, Thinking | undefined] {
  const thinking = parseProviderSpec(text)?.thinking;
  return [thinking ? text.slice(0, text.lastIndexOf('@')) : text, thinking];
}

/**
 * A model may choose a model only among the providers that the user configured, and never past a model that the user
 * pinned: it must not send code to another vendor or raise the bill.
 */
export function honourChoice(choice: string | undefined, configured: string[], fallback: string): string {
  const wanted = choice === undefined ? undefined : parseProviderSpec(choice);
  if (!choice || !wanted) return fallback;
  return configured.includes(choice) || configured.includes(wanted.name) ? choice : fallback;
}

export function providerList(text: string): string[] {
  return text
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean);
}
