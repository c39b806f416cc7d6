#!/usr/bin/env node
import { rootCommand, runs } from './commands/declare.ts';
import { backfillCommand } from './commands/provenance.ts';

runs(backfillCommand(rootCommand('e3d-objections-backfill')), 'backfillSummary').parseAsync();
