import { closeImplementation } from './close.ts';
import { closeMerge } from './merge.ts';

/** How each of the pipeline's jobs is ended when its workflow is gone. */
export const pipelineClosers = { implement: closeImplementation, merge: closeMerge };
