import type { Provider } from '../provider.ts';
import { claude } from './claude.ts';
import { codex } from './codex.ts';

export const cliProviders: Provider[] = [claude, codex];
