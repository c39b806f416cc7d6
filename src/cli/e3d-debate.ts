#!/usr/bin/env node
import { debateCommand, rootCommand } from './commands.ts';

debateCommand(rootCommand('e3d-debate')).parseAsync();
