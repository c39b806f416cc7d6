import { pullName } from '../core/ideas/pull.ts';
import { JOB_INPUT } from '../core/job.ts';
import type { ImplementInput } from '../core/run.ts';
import { oneLine, paragraphs } from '../core/text.ts';
import { repositoryOf } from '../executor/worktrees.ts';
import { trackIdea } from '../forge/tracking.ts';
import type { Job } from '../jobs/job.ts';
import { type Notice, notify } from '../notify/notify.ts';
import type { Published } from './publish.ts';
import { requestOf } from './request.ts';
import type { Waiting } from './standing.ts';

interface News {
  published?: Published;
  waiting?: Waiting;
  reason?: string;
}

function noticeOf(
  title: string,
  { published, waiting, reason }: News,
): Pick<Notice, 'event' | 'subject' | 'body' | 'url'> | undefined {
  if (published) {
    const { pull, text, attention } = published;
    const subject = `e3d-pilot: ${pull.branch} is ready for review${attention ? ' (needs-attention)' : ''}`;
    return {
      event: 'published',
      subject,
      body: paragraphs(pullName(pull), attention, title, text.trimEnd()),
      url: pull.pr_url,
    };
  }
  if (!waiting) return undefined;
  const body = paragraphs(
    `The run waits for you: ${reason}.`,
    waiting.objections.map((objection) => `- ${objection}`).join('\n'),
    waiting.spec_file && `The spec: ${waiting.spec_file}`,
    `To go on: ${waiting.resume}`,
  );
  return { event: 'waiting', subject: `e3d-pilot: "${oneLine(title, 80)}" waits for you`, body, url: null };
}

/** Tells people, and the project board, where the run has come to rest. Returns what could not be done. */
export function announce(job: Job, news: News): Promise<string[]> {
  return job.once(`announce-${job.readJson<ImplementInput>(JOB_INPUT).leg}`, async () => {
    const { title, ideaId: idea_id, notify: settings, tracking } = requestOf(job);
    const repository = repositoryOf(job);
    const notice = noticeOf(title, news);
    const about = { repo: repository.root, idea_id, run_id: job.id };
    const warnings = await Promise.all([
      notice && notify(settings, job.env, { ...notice, ...about, body: job.redact(notice.body) }),
      trackIdea(repository, job.env, tracking?.project_url, idea_id),
    ]);
    return warnings.flatMap((warning) => warning ?? []);
  });
}
