import { mcpSettings } from '../core/mcp/settings.ts';
import { onlySeen, spelledOut, unixLines } from '../core/text.ts';
import { type Call, words } from './tool.ts';

/** More than a person will read in a dialog, where something could hide at the end. */
export const MOST_SHOWN_CHARS = 6000;

/** What opens a tag, a comment or a link's target, which an editor that renders Markdown would not show. */
const MARKUP = /<(?=[a-z!?/])|(?<=\])[(:[]/gi;

/** An argument that a person will be asked to agree to, in the editor or at a terminal. It keeps only what they can see. */
export const seenWords = (most: number) =>
  words(most)
    .overwrite((text) => onlySeen(text).trim())
    .min(1);

/** Text that a model wrote, with nothing in it hidden, and set off so that it cannot pass for a part of our question. */
export const quotedText = (text: string): string =>
  spelledOut(
    unixLines(text)
      .replace(/\\(?=<)/g, '\\\\')
      .replace(MARKUP, '\\$&'),
  )
    .split(/\n+/)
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
