#!/usr/bin/env node
import { pilotCommand } from './commands/pilot.ts';

pilotCommand().parseAsync();
