import type { Command } from 'commander';
import { DETACH, runs } from './declare.ts';

export function debateCommand(command: Command): Command {
  command
    .description('Have several models debate a question, and report their answer and their dissent')
    .argument('[question]', 'the question, in quotes')
    .option('--providers <a,b,...>', 'two or more, as name or name:model (default: those logged in or configured)')
    .option('--rounds <n>', 'most rounds; it stops early when all agree (default: 2)')
    .option('--max-words <n>', 'length of each answer (default: 200)')
    .option('--synthesizer <provider>', 'who writes the verdict (default: the first seat)')
    .option('--question-file <path>', 'read the question from a file')
    .option('--file <path>', 'attach a file, or - for standard input; repeatable', (path, paths: string[] = []) => [
      ...paths,
      path,
    ])
    .option('--prompts <version>', 'v2, v3b (argue against yourself) or v3c (name your assumption) (default: v2)')
    .option('--web-search <on|off>', 'let API providers search (default: on, unless something is attached)')
    .option('--out-dir <path>', "where to write the transcript (default: the job's folder)")
    .option('--repo <path>', 'with --idea: the repository')
    .option('--idea <id>', 'record the verdict on this idea; needs an --out-dir inside its repository')
    .option(...DETACH);
  return runs(command, 'debate');
}
