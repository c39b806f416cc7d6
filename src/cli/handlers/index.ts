import { createContext } from '../../app/context.ts';
import { rootMessage, UserError } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
import { say } from '../output.ts';
import * as autopilot from './autopilot.ts';
import { debate } from './debate.ts';
import * as discovery from './discovery.ts';
import { ranElsewhere } from './elsewhere.ts';
import * as engine from './engine.ts';
import * as fleet from './fleet.ts';
import type { Handler } from './handler.ts';
import * as hosts from './hosts.ts';
import * as ideas from './ideas.ts';
import * as jobs from './jobs.ts';
import { autopilotModels } from './models.ts';
import * as operations from './operations.ts';
import * as provenance from './provenance.ts';
import * as records from './records.ts';
import * as setup from './setup.ts';
import { usage } from './usage.ts';
import * as web from './web.ts';

const handlers = {
  debate,
  usage,
  autopilotModels,
  ...autopilot,
  ...discovery,
  ...records,
  ...provenance,
  ...engine,
  ...ideas,
  ...jobs,
  ...setup,
  ...web,
  ...hosts,
  ...operations,
  ...fleet,
};

/** For the build, which keeps the code that loading it has compiled. */
export { loadClient } from '../../app/context.ts';
export type HandlerName = keyof typeof handlers;

export async function run(name: HandlerName, options: object, args: string[]): Promise<void> {
  // A reader that has had enough, such as `head`, is not an error.
  process.stdout.on('error', () => process.exit());
  try {
    const context = createContext(process.env, process.cwd(), say);
    if (!(await ranElsewhere(context, name, options, args))) await (handlers[name] as Handler)(context, options, args);
  } catch (error) {
    if (process.env.E3D_PILOT_DEBUG) console.error(error);
    const hint = error instanceof UserError ? '' : ' (E3D_PILOT_DEBUG=1 shows where this came from)';
    say(`error: ${oneLine(rootMessage(error), 4000)}${hint}`);
    process.exitCode = 1;
  }
  // Closing the engine's connection politely would only keep the user waiting.
  process.stderr.write('', () => process.stdout.write('', () => process.exit()));
}
