// The program that takes the place of a worker that has died with other hosts' calls under way.
import { createContext } from '../app/context.ts';
import { accessOf } from '../app/new-job.ts';
import { finishCalls } from '../hosts/answer-call.ts';
import { openStore } from '../hosts/open.ts';
import type { Store } from '../hosts/store.ts';

const home = process.argv[2] as string;
const context = createContext(process.env, home, () => {});
await finishCalls({ store: openStore(context.env) as Store, access: accessOf(context), standIn: process.pid }, home);
process.exit(0);
