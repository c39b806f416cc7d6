import { mcpSettings } from '../core/mcp/settings.ts';
import { plain, unixLines } from '../core/text.ts';
import type { Call } from './tool.ts';

/** More than a person will read in a dialog, where something could hide at the end. */
export const MOST_SHOWN_CHARS = 6000;

/** Text that a model wrote, set off so that it cannot pass for a part of our question. */
export const quotedText = (text: string): string =>
  plain(unixLines(text))
    .replace(/[\p{Cf}]/gu, '')
    .split(/[\n\u2028\u2029]+/)
    .map((line) => `> ${line}`)
    .join('\n');

export type Consent = { answer: 'yes' } | { answer: 'no' } | { answer: 'unasked'; why: string };

/** Leave to have code written and run. It takes the operator's opt-in and the person's own answer; no argument can give it. */
export async function consent({ context, askPerson }: Call, title: string, message: string): Promise<Consent> {
  const unasked = (why: string): Consent => ({ answer: 'unasked', why });
  const { allowApproval } = mcpSettings;
  if (!allowApproval.read(context.env))
    return unasked(`Approving from the editor is off, since ${allowApproval.name}=1 is not set for this server.`);
  if (!askPerson) return unasked('This editor cannot put a question to the person (MCP elicitation).');
  if (message.length > MOST_SHOWN_CHARS) return unasked("It is too long to be read in the editor's prompt.");
  const answer = await askPerson(title, message);
  return answer === 'unasked' ? unasked('The person gave no answer.') : { answer };
}
