import { closeImplementation } from './close.ts';

/** How each of the pipeline's jobs is ended when its workflow is gone. */
export const pipelineClosers = { implement: closeImplementation };
