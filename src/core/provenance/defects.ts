export const DEFECT_FIELDS = {
  found_by: ['live-run', 'ci', 'human', 'review', 'production', 'other'],
  stage_missed: ['discover', 'ideate', 'draft', 'negotiate', 'execute', 'verify', 'review', 'publish', 'unknown'],
  severity: ['critical', 'high', 'medium', 'low', 'unknown'],
} as const;

const MARK = 'post_review_defect:';

/** The text of the finding that records a defect. */
export function defectText(fields: Record<keyof typeof DEFECT_FIELDS, string>, description: string): string {
  const pairs = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
  return `${MARK} ${pairs.join(' ')} :: ${description}`;
}

export const isDefect = (text = ''): boolean => text.startsWith(MARK);
