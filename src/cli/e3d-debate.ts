#!/usr/bin/env node
import { debateCommand } from './commands/debate.ts';
import { rootCommand } from './commands/declare.ts';

debateCommand(rootCommand('e3d-debate')).parseAsync();
