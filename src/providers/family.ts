import type { Voice } from './registry.ts';

const MODEL_FAMILIES: [RegExp, string][] = [
  [/claude|sonnet|opus|haiku/, 'anthropic'],
  [/gpt|codex|(?:^|\/)o\d/, 'openai'],
  [/gemini|gemma/, 'google'],
  [/grok/, 'xai'],
  [/llama/, 'meta'],
  [/qwen/, 'alibaba'],
  [/deepseek/, 'deepseek'],
  [/mi[sx]tral|codestral|devstral/, 'mistral'],
  [/nova|titan/, 'amazon'],
];

/** The vendor behind a voice. The model says more than the route to it: Claude through Bedrock is still Anthropic's. */
export function familyOf(
  { provider, model: asked }: Pick<Voice, 'provider' | 'model'>,
  answered?: string,
): string | null {
  const model = (answered ?? asked ?? '').toLowerCase();
  return MODEL_FAMILIES.find(([pattern]) => pattern.test(model))?.[1] ?? provider.family;
}
