import type { Progress } from '../job.ts';

export const progressLine = ({ heading, text, type, detail }: Progress): string =>
  `${heading ? `${heading}: ` : ''}${text}${type === 'note' ? '' : ` ${type}`}${detail ? `: ${detail}` : ''}`;
