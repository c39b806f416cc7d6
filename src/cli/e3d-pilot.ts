#!/usr/bin/env node
import { pilotCommand } from './commands.ts';

pilotCommand().parseAsync();
