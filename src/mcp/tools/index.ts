import type { Tool } from '../tool.ts';
import { autopilotTools } from './autopilot.ts';
import { debateTools } from './debates.ts';
import { decisionTools } from './decisions.ts';
import { ideaTools } from './ideas.ts';
import { infoTools } from './info.ts';
import { inspectionTools } from './inspect.ts';
import { provenanceTools } from './provenance.ts';
import { runTools } from './runs.ts';

/** None of these touches a repository, or any file that the caller names. */
export const REMOTE_TOOLS: Tool[] = Object.values({ ...debateTools, ...infoTools });

export const LOCAL_TOOLS: Tool[] = [
  ...REMOTE_TOOLS,
  ...ideaTools,
  ...provenanceTools,
  ...decisionTools,
  ...runTools,
  ...inspectionTools,
  ...autopilotTools,
];
