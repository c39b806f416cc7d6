import type { Provider } from '../provider.ts';
import { claude } from './claude.ts';
import { codex } from './codex.ts';
import { devin } from './devin.ts';
import { gemini } from './gemini.ts';
import { grokBuild } from './grok-build.ts';
import { opencode } from './opencode.ts';
import { pi } from './pi.ts';

export const cliProviders: Provider[] = [claude, codex, gemini, devin, grokBuild, pi, opencode];
