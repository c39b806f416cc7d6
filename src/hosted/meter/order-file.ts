import { rmSync } from 'node:fs';
import { open } from 'node:fs/promises';
import type { Order, Papers } from '../../core/hosted/order.ts';
import { Offspring } from '../../fleet/offspring.ts';
import { Job } from '../../jobs/job.ts';
import { isAccepted } from '../../jobs/registry.ts';
import { namesIn } from '../../system/files.ts';
import { Billing } from './billing.ts';

/**
 * An order is the job around one paid debate. Each step leaves a paper in its folder, so a step that is tried again, or a
 * workflow that is started again on a new engine, finds what was done.
 */
export class OrderFile {
  constructor(readonly job: Job) {}

  find<Name extends keyof Papers>(name: Name): Papers[Name] | undefined {
    return this.job.find(`${name}.json`);
  }

  get<Name extends keyof Papers>(name: Name): Papers[Name] {
    return this.job.readJson(`${name}.json`);
  }

  has(name: keyof Papers): boolean {
    return this.job.has(`${name}.json`);
  }

  put<Name extends keyof Papers>(name: Name, paper: Papers[Name]): void {
    this.job.writeJson(`${name}.json`, paper);
  }

  /** For what must be on the disk before the service acts on it. */
  async keep<Name extends keyof Papers>(name: Name, paper: Papers[Name]): Promise<void> {
    await this.job.keep(`${name}.json`, JSON.stringify(paper));
  }

  /** Puts on the disk what a worker would need after a power cut. */
  async secure(): Promise<void> {
    const names = namesIn(this.job.path()).filter((name) => name.endsWith('.json') || name === 'accepted');
    const flush = async (path: string): Promise<void> => {
      const handle = await open(path);
      await handle.sync().finally(() => handle.close());
    };
    await Promise.all([this.job.accessFile, ...names.map((name) => this.job.path(name))].map(flush));
  }

  drop(name: keyof Papers): void {
    rmSync(this.job.path(`${name}.json`), { force: true });
  }

  get order(): Order {
    return this.get('order');
  }

  get billing(): Billing {
    return new Billing(this.job.env);
  }

  /** Noting the debate here keeps it from being collected while the order is live. */
  get offspring(): Offspring {
    return new Offspring(this.job, 'debate');
  }

  /** Undefined until it has been started. */
  get debate(): Job | undefined {
    const { debateId } = this.order;
    const debate = new Job(this.job.home, debateId);
    return this.job.has(`offspring/debate/${debateId}`) && isAccepted(debate) ? debate : undefined;
  }

  /** Whether the customer can be told how it went, which does not wait for the outbox. */
  get isAnswered(): boolean {
    return this.job.has('outcome.json') || this.has('delivery');
  }

  /** Whether models have run for it. Until then its key is free for another try. */
  get isBought(): boolean {
    return ['finalize', 'settle'].includes(this.find('settlement')?.owed?.call ?? '');
  }

  /** Whether the service took a verdict without storing it, and so without charging for it. */
  get isUnstored(): boolean {
    return this.find('receipt')?.unstored === true;
  }

  /** The body of its release, while that waits in the outbox. */
  get owedRelease(): object | undefined {
    return this.find('delivery')?.call === 'release' && !this.has('receipt')
      ? this.get('settlement').owed?.body
      : undefined;
  }

  /** It also wakes whoever waits for the order. */
  note(text: string): void {
    this.job.report({ type: 'note', key: text, text });
  }
}
