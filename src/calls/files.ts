import type { Ref } from '../core/job.ts';

/** What a call leaves in its job's folder. `json` is its result. */
type CallFile = 'json' | 'failures.json' | 'search.json' | 'prompt.md' | 'reply.md' | 'document.md';

export const callFile = (id: string, file: CallFile): Ref => `calls/${id}.${file}`;

/** Another file of the call that gave this reply. */
export const besideReply = (reply: Ref, file: CallFile): Ref => reply.replace(/reply\.md$/, file);
