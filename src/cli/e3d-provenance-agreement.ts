#!/usr/bin/env node
import { rootCommand, runs } from './commands/declare.ts';
import { agreementCommand } from './commands/provenance.ts';

runs(agreementCommand(rootCommand('e3d-provenance-agreement')), 'agreement')
  .setOptionValue('json', true)
  .parseAsync();
