import type { Ref } from '../job.ts';
import type { Access } from '../provider-spec.ts';

/** Read access to the job's artifact store. */
export interface Artifacts {
  read(ref: Ref): string;
  readJson<Value>(ref: Ref): Value;
}

/** One kind of question to a model: how it is put, and how its reply is read. */
export interface Ask<Input, Brief> {
  /** Given to providers as `E3D_PILOT_STAGE`. */
  stage: string;
  access: Access;
  /** How often an unreadable reply is asked for in all. Default: twice. */
  tries?: number;
  /** What the progress line says of the answer, if anything. */
  remark?(brief: Brief): string | undefined;
  prompt(input: Input, artifacts: Artifacts): string;
  /** Throws `Unreadable`. The brief enters workflow history, so it holds no model text beyond short labels. */
  parse(reply: string, input: Input, artifacts: Artifacts): { brief: Brief; document?: string };
}
