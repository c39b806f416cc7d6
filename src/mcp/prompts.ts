import { ErrorCode, type GetPromptResult, McpError, type Prompt } from '@modelcontextprotocol/sdk/types.js';
import { fenced, oneLine, paragraphs } from '../core/text.ts';
import type { Tool } from './tool.ts';

const VALUE_CHARS = 4000;

interface Template {
  listing: Prompt;
  /** The prompt is offered only where this tool is. */
  tool: string;
  task: string;
}

function template(name: string, description: string, tool: string, fields: Record<string, string>, task: string) {
  const parameters = Object.entries(fields).map(([name, description]) => ({ name, description, required: true }));
  return { listing: { name, description, arguments: parameters }, tool, task };
}

const TEMPLATES: Template[] = [
  template(
    'e3d-debate',
    'Have several models debate a question. Spends model credits.',
    'e3d_debate',
    { question: 'The decision to debate.' },
    'Call e3d_debate on the question below. The debaters see no files, so add the facts that they need. Then give me the final answer, the consensus, the dissent and any warnings, without smoothing over disagreement.',
  ),
  template(
    'e3d-propose',
    "Record an idea in a repository's ledger. Free.",
    'e3d_pilot_propose',
    { repo: 'The top folder of the repository.', title: 'One line.', rationale: 'What should change, and why.' },
    'Call e3d_pilot_propose with the values below, and tell me the id of the idea. Do not approve or implement it: that is my decision.',
  ),
  template(
    'e3d-budget',
    "Show today's model usage and what is left. Free.",
    'e3d_usage',
    {},
    'Call e3d_usage, and tell me what has been used today, what is left under each cap, and when the day resets.',
  ),
];

export const promptsFor = (tools: Tool[]): Template[] =>
  TEMPLATES.filter(({ tool }) => tools.some(({ name }) => name === tool));

export function fillPrompt(offered: Template[], name: string, given: Record<string, string> = {}): GetPromptResult {
  const prompt = offered.find(({ listing }) => listing.name === name);
  if (!prompt) throw new McpError(ErrorCode.InvalidParams, `Unknown prompt: ${oneLine(name, 100)}`);
  const values = (prompt.listing.arguments ?? []).map(({ name: field }) => {
    const value = given[field]?.trim();
    if (!value) throw new McpError(ErrorCode.InvalidParams, `The prompt ${name} needs the argument "${field}".`);
    return `${field}:\n${fenced(value.slice(0, VALUE_CHARS))}`;
  });
  const text = paragraphs(prompt.task, ...values).trimEnd();
  return { description: prompt.listing.description, messages: [{ role: 'user', content: { type: 'text', text } }] };
}
