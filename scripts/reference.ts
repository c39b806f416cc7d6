import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { configSchema } from '../src/core/config.ts';
import { hostedSettings } from '../src/core/hosted/settings.ts';
import { LIMITS } from '../src/core/limits.ts';
import { userConfigSchema } from '../src/core/profile.ts';
import type { Setting } from '../src/core/setting.ts';
import { SETTING_GROUPS } from '../src/core/settings.ts';
import { paragraphs } from '../src/core/text.ts';
import { builtInProviders } from '../src/providers/registry.ts';
import { PROJECT } from './scratch.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const code = (value: unknown): string =>
  value === undefined ? '' : `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;

function table(headings: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [line(headings), `|${'---|'.repeat(headings.length)}`, ...rows.map(line)].join('\n');
}

function settingsTable(settings: Setting[]): string {
  return table(
    ['Variable', 'Default', 'Meaning'],
    settings.map(({ name, description, read }) => [code(name), code(read({})), description]),
  );
}

function fieldRows({ properties = {}, required = [] }: JsonSchema, prefix = ''): string[][] {
  return Object.entries(properties as Record<string, JsonSchema>).flatMap(([name, field]) =>
    field.description
      ? [[code(prefix + name), required.includes(name) ? 'required' : code(field.default), field.description]]
      : fieldRows(field, `${prefix}${name}.`),
  );
}

const jsonSchema = (schema: z.ZodType): JsonSchema => z.toJSONSchema(schema, { io: 'input' });
const fieldsTable = (schema: z.ZodType): string =>
  table(['Field', 'Default', 'Meaning'], fieldRows(jsonSchema(schema)));

function providerSections(): string[] {
  const providers = builtInProviders({ endpoints: {} });
  const all = providers.flatMap(({ settings }) => settings);
  const shared = new Set(all.filter((setting, index) => all.indexOf(setting) !== index));
  return [
    ...providers.flatMap(({ name, settings }) => [
      `### ${name}`,
      settingsTable(settings.filter((setting) => !shared.has(setting))),
    ]),
    ...(shared.size > 0 ? ['### Several providers', settingsTable([...shared])] : []),
  ];
}

/** The files that are generated from the declarations in the source, by their path in the project. */
export function generatedFiles(): Record<string, string> {
  return {
    'config.schema.json': `${JSON.stringify(jsonSchema(configSchema), null, 2)}\n`,
    'docs/reference.md': paragraphs(
      '# Reference',
      'Generated from the source by `npm run docs`. For commands and their flags, use `--help`.',
      '## Repository config',
      '`.e3d-pilot/config.json`. An unknown key is an error. `config.schema.json` in the package has the same rules.',
      fieldsTable(configSchema),
      '## User config',
      '`config.json` in the home folder. It is optional.',
      fieldsTable(userConfigSchema),
      '## Settings',
      'A job keeps the settings of the shell that started it. Engine settings are read when the engine starts. `E3D_PILOT_DEBUG=1` adds a stack trace to errors.',
      ...Object.entries(SETTING_GROUPS).flatMap(([title, group]) => [
        `### ${title}`,
        settingsTable(Object.values(group)),
      ]),
      '## Provider settings',
      ...providerSections(),
      '## Hosting for paying customers',
      'Read only by `e3d-mcp --http` with a billing service. See [hosted debates](hosted.md).',
      settingsTable(Object.values(hostedSettings)),
      '## Limits',
      'Anything larger is refused.',
      table(
        ['What', 'Most'],
        Object.entries(LIMITS).map(([name, most]) => [
          name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`),
          most.toLocaleString('en'),
        ]),
      ),
    ),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, text] of Object.entries(generatedFiles())) writeFileSync(join(PROJECT, path), text);
}
