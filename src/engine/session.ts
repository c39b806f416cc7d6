import { setTimeout as sleep } from 'node:timers/promises';
import {
  Client,
  Connection,
  isGrpcServiceError,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { rootMessage, UserError } from '../core/errors.ts';
import { ANSWER_QUERY, type Decision, type DecisionAnswer, type IdeaAddress } from '../core/ideas/decision.ts';
import { JOB_INPUT, SEARCH_ATTRIBUTES } from '../core/job.ts';
import { Job } from '../jobs/job.ts';
import { sha256 } from '../system/digest.ts';
import { openSigner, type Signer } from '../system/signer.ts';
import { signingCodec, signObject } from './codec.ts';
import { connectionOptions } from './connection.ts';
import type { Engine } from './engine.ts';
import type { RunningEngine } from './lifecycle.ts';

const CALL_MS = 5000;
const PATIENCE_MS = 90_000;

/** A connection to a running engine. Loading this file is slow, so commands import it only when they need it. */
export class Session {
  readonly #signer: Signer;
  #running: RunningEngine;
  #client: Client;

  /** `revive` brings the engine back, and says where it now is, when a call to it fails. */
  constructor(
    readonly engine: Engine,
    running: RunningEngine,
    private readonly revive?: () => Promise<RunningEngine>,
  ) {
    this.#signer = openSigner(engine.env);
    this.#running = running;
    this.#client = this.#connect();
  }

  get taskQueue(): string {
    return this.#running.taskQueue;
  }

  #connect(): Client {
    const connection = Connection.lazy({
      ...connectionOptions(this.engine, this.#running.address),
      // With `http_proxy` set, gRPC would send even loopback through it.
      channelArgs: this.engine.external ? {} : { 'grpc.enable_http_proxy': 0 },
    });
    return new Client({
      connection,
      namespace: this.engine.namespace,
      dataConverter: { payloadCodecs: [signingCodec(this.#signer)] },
    });
  }

  /** Every request made through this is safe to repeat. */
  async call<Result>(request: (client: Client) => Promise<Result>): Promise<Result> {
    for (const deadline = Date.now() + PATIENCE_MS; ; ) {
      const client = this.#client;
      try {
        return await client.withDeadline(Date.now() + CALL_MS, () => request(client));
      } catch (error) {
        const fault = [error, (error as Error).cause].some(isGrpcServiceError);
        if (!fault || !this.revive) throw error;
        if (Date.now() > deadline)
          throw new UserError(`The engine does not answer (${rootMessage(error)}). See "e3d-pilot engine logs".`);
        await sleep(100);
        this.#running = await this.revive();
        if (this.#client === client) this.#client = this.#connect();
      }
    }
  }

  #labels(values: { repo?: string; idea?: string }) {
    return (['repo', 'idea'] as const).flatMap((name) => {
      const value = values[name]?.slice(-250);
      return value && this.#running.searchable
        ? [{ key: defineSearchAttributeKey(SEARCH_ATTRIBUTES[name], 'KEYWORD'), value }]
        : [];
    });
  }

  /** Starts the job's workflow, unless it has been started before. */
  async startJob(job: Job, { replace = false } = {}): Promise<void> {
    const { kind, repo, idea_id, summary } = job.record;
    const options = {
      workflowId: job.id,
      taskQueue: this.#running.taskQueue,
      args: [job.readJson(JOB_INPUT)],
      staticSummary: summary,
      typedSearchAttributes: this.#labels({ repo, idea: idea_id }),
      ...(replace
        ? ({ workflowIdConflictPolicy: 'TERMINATE_EXISTING' } as const)
        : ({ workflowIdReusePolicy: 'REJECT_DUPLICATE' } as const)),
    };
    await this.call((client) => client.workflow.start(kind, options)).catch((error) => {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    });
  }

  /** `foreign`: it waits on the queue of an earlier signing key, which no worker serves. */
  async workflowState(id: string): Promise<'running' | 'closed' | 'missing' | 'foreign'> {
    try {
      const { status, taskQueue } = await this.call((client) => client.workflow.getHandle(id).describe());
      if (status.name !== 'RUNNING') return 'closed';
      return taskQueue === this.#running.taskQueue ? 'running' : 'foreign';
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return 'missing';
      throw error;
    }
  }

  /** A workflow that has ended needs no telling. */
  async #tell(job: Job, message: (handle: WorkflowHandle) => Promise<unknown>): Promise<void> {
    await this.startJob(job);
    await this.call((client) => message(client.workflow.getHandle(job.id))).catch((error) => {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    });
  }

  cancelJob(job: Job): Promise<void> {
    return this.#tell(new Job(job.home, job.record.runs_in ?? job.id), (handle) => handle.cancel());
  }

  signalJob(job: Job, name: string, body: object): Promise<void> {
    return this.#tell(job, (handle) => handle.signal(name, body));
  }

  ideaWorkflowId({ repo, ideaId }: IdeaAddress): string {
    return `${ideaId}-${sha256(`${this.taskQueue} ${repo}`).slice(0, 8)}`;
  }

  #ideaOptions(address: IdeaAddress, title: string) {
    const { taskQueue } = this.#running;
    return {
      workflowId: this.ideaWorkflowId(address),
      taskQueue,
      args: [address],
      staticSummary: title,
      typedSearchAttributes: this.#labels({ repo: address.repo, idea: address.ideaId }),
      workflowIdConflictPolicy: 'USE_EXISTING' as const,
    };
  }

  /** Makes sure that the idea's workflow is waiting, and returns the signal that a person can send to it by other means. */
  async prepareSignal(address: IdeaAddress, title: string, decision: Decision) {
    const options = this.#ideaOptions(address, title);
    await this.call((client) => client.workflow.start('idea', options));
    const { workflowId } = options;
    const input = signObject(this.#signer, { workflow: workflowId }, decision);
    return {
      address: this.#running.address,
      namespace: this.engine.namespace,
      workflow_id: workflowId,
      name: decision.signal,
      input,
    };
  }

  /** Sends a decision, starting the idea's workflow if it is missing, and waits for its answer. */
  async decide(address: IdeaAddress, title: string, decision: Decision): Promise<DecisionAnswer> {
    const options = this.#ideaOptions(address, title);
    const signalArgs = [decision];
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; ) {
      // Sent again every few seconds: the workflow may have been terminated, and a repeat gets the first answer.
      const handle = await this.call((client) =>
        client.workflow.signalWithStart('idea', { ...options, signal: decision.signal, signalArgs }),
      );
      for (let pause = 10; pause < 2000; pause *= 1.3) {
        await sleep(pause);
        const query = (client: Client) =>
          client.workflow
            .getHandle(handle.workflowId, handle.signaledRunId)
            .query<DecisionAnswer | null, [string]>(ANSWER_QUERY, decision.request_id);
        const answer = await this.call(query).catch(() => null);
        if (answer && 'accepted' in answer) return answer;
        await this.revive?.();
      }
    }
    throw new UserError(
      `The decision was sent but has not been answered yet. Check it with "e3d-pilot ideas show ${address.ideaId}".`,
    );
  }

  /** Gives the namespace what we rely on. Returns whether workflows may carry our search attributes. */
  async prepareNamespace(): Promise<boolean> {
    const { namespace, external } = this.engine;
    const { workflowService, operatorService } = this.#client.connection as Connection;
    await workflowService.describeNamespace({ namespace });
    if (!external) {
      const workflowExecutionRetentionTtl = { seconds: (14 * 86_400) as never };
      await workflowService.updateNamespace({ namespace, config: { workflowExecutionRetentionTtl } }).catch(() => {});
      return true;
    }
    const known = await operatorService.listSearchAttributes({ namespace }).catch(() => undefined);
    return Object.values(SEARCH_ATTRIBUTES).every((name) => known?.customAttributes?.[name] !== undefined);
  }
}
