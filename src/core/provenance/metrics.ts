import { UserError } from '../errors.ts';

export const WINDOWS = ['7d', '30d', 'custom'] as const;
export const MAX_METRICS = 100;

export interface Metric {
  key: string;
  type: 'boolean' | 'number' | 'string';
  value: boolean | number | string;
}

const significant = (text: string): string => text.replace(/e.*|\D/gi, '').replace(/^0+|0+$/g, '');

function typed(text: string): Omit<Metric, 'key'> {
  if (text === 'true' || text === 'false') return { type: 'boolean', value: text === 'true' };
  // What a number cannot hold as written, such as 007 or a 20-digit id, stays text.
  const isNumber = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i.test(text);
  const value = Number(text);
  return isNumber && Math.abs(value) <= Number.MAX_SAFE_INTEGER && significant(String(value)) === significant(text)
    ? { type: 'number', value }
    : { type: 'string', value: text };
}

/** Reads `key=value` pairs. */
export function parseMetrics(pairs: string[]): Metric[] {
  if (pairs.length === 0 || pairs.length > MAX_METRICS)
    throw new UserError(`An outcome takes 1 to ${MAX_METRICS} metrics. Give each as --metric key=value.`);
  const metrics = new Map<string, Metric>();
  for (const pair of pairs) {
    const [, key, value] = /^([\p{L}\p{N}_][\p{L}\p{N}_./:-]{0,99})=(.{1,1000})$/u.exec(pair.trim()) ?? [];
    if (!key || !value) {
      throw new UserError(
        `"${pair.slice(0, 60)}" is not a metric. Write key=value: a key of up to 100 letters, digits and _./:- and a value of up to 1000 characters.`,
      );
    }
    if (metrics.has(key)) throw new UserError(`The metric "${key}" is given twice. Give each key once.`);
    metrics.set(key, { key, ...typed(value.trim()) });
  }
  return [...metrics.values()];
}
