/** The provider that stands for the editor's own models. `mcp-sampling:<hint>` asks the editor for a kind of model. */
export const SAMPLING = 'mcp-sampling';

export const isSampling = (spec: string): boolean => spec === SAMPLING || spec.startsWith(`${SAMPLING}:`);

export interface SampleRequest {
  prompt: string;
  hint?: string;
  timeoutMs: number;
}

export type SampleReply = { text: string; model?: string; cutShort: boolean } | { error: string };

/** Puts one prompt to the editor. */
export type Sampler = (request: SampleRequest, signal: AbortSignal) => Promise<SampleReply>;

/** Both files are in the call's own folder, so that no text enters workflow history. */
export const SAMPLE_FILES = { request: 'sample-request.json', reply: 'sample-reply.json' };

export interface SampleInput {
  /** The task queue that the editor's server polls. */
  queue: string;
  dir: string;
  timeoutMs: number;
}

/** One for each job and server process, so that an editor is asked only for the jobs that it started. */
export const samplingQueue = (job: string, editorPid: number): string => `e3d-sampling-${editorPid}-${job}`;
