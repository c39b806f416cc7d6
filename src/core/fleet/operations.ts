import { count, oneLine, paragraphs } from '../text.ts';

/** One thing that was observed. */
export interface Signal {
  name: string;
  state: string;
  needsAttention: boolean;
}

const HEALTHY_MS = 1500;

export function instanceSignal(name: string, status: number, ms: number): Signal {
  const health = status < 200 || status > 399 ? 'down' : status === 200 && ms <= HEALTHY_MS ? 'healthy' : 'degraded';
  return { name, state: `${health} (HTTP ${status}, ${ms} ms)`, needsAttention: health !== 'healthy' };
}

export interface Message {
  author: { id: string };
  reactions?: { count: number }[];
}

export function engagementSignal(name: string, messages: Message[], botId: string): Signal {
  const own = messages.filter(({ author }) => author.id === botId);
  if (own.length === 0) return { name, state: 'no recent messages found', needsAttention: false };
  const reactions = own.flatMap(({ reactions = [] }) => reactions).reduce((sum, reaction) => sum + reaction.count, 0);
  const seen = `${count(reactions, 'reaction')} on ${count(own.length, 'recent message')}`;
  return { name, state: reactions > 0 ? seen : `zero engagement (${seen})`, needsAttention: reactions === 0 };
}

const bullets = (signals: Signal[]): string =>
  signals.map(({ name, state }) => `- ${oneLine(name, 200)}: ${state}`).join('\n');

/** A recommendation repeats what was seen, and guesses at no cause. */
export function renderOperations(instances: Signal[], accounts: Signal[]): string {
  const amiss = [...instances, ...accounts]
    .filter(({ needsAttention }) => needsAttention)
    .map((signal) => ({ ...signal, name: `Look into ${signal.name}` }));
  return paragraphs(
    '## Live Operations',
    `### Live Instance Status\n\n${bullets(instances) || 'No live instances configured.'}`,
    accounts.length > 0 && `### Social Engagement\n\n${bullets(accounts)}`,
    amiss.length > 0 && `### Operational Recommendations\n\n${bullets(amiss)}`,
  ).trimEnd();
}
