import { lexer, type MarkedToken, type Token, Tokenizer, type Tokens } from 'marked';
import { type ComponentChildren, h, type VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { Scroll } from './bits.tsx';

/** Past this, parsing could hold the page up. */
const MOST_CHARS = 300_000;

const all = (tokens: Token[] = []): ComponentChildren[] => tokens.map((token) => draw(token as MarkedToken));

const cells = (row: Tokens.TableCell[]): VNode => (
  <tr>{row.map((cell) => h(cell.header ? 'th' : 'td', null, all(cell.tokens)))}</tr>
);

export const Pre = ({ text }: { text: string }): VNode => <pre>{text}</pre>;

/** Only typography is drawn. Links, images, HTML and whatever else there is are shown as they were written. */
function draw(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case 'heading':
      // Below the page's own headings, and all of one rank, since a model may skip ranks.
      return <h3 class={`rank-${token.depth}`}>{all(token.tokens)}</h3>;
    case 'paragraph':
      return <p>{all(token.tokens)}</p>;
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, null, all(token.tokens));
    case 'br':
    case 'hr':
      return h(token.type, null);
    case 'list':
      return h(token.ordered ? 'ol' : 'ul', { start: token.start || undefined }, all(token.items));
    case 'list_item':
      return <li>{all(token.tokens)}</li>;
    case 'code':
      return <pre data-language={token.lang || undefined}>{token.text}</pre>;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'table':
      // A table drops the cells that a row has too many of.
      if (
        token.raw.split('\n').some(
          (row) =>
            row
              .trim()
              .replace(/\\./g, 'x')
              .replace(/^\||\|$/g, '')
              .split('|').length > token.header.length,
        )
      )
        return <Pre text={token.raw} />;
      return (
        <Scroll label="Table">
          <table>
            <thead>{cells(token.header)}</thead>
            <tbody>{token.rows.map(cells)}</tbody>
          </table>
        </Scroll>
      );
    case 'text':
      return token.tokens ? all(token.tokens) : token.raw;
    case 'escape':
      return token.text;
    case 'space':
      return null;
    case 'html':
      return token.block ? <p class="literal">{token.raw.trim()}</p> : token.raw;
    default:
      return token.raw;
  }
}

function read(text: string): ComponentChildren {
  const tokenizer = new Tokenizer();
  // A link's definition would vanish from the page, with whatever it says.
  tokenizer.def = () => undefined;
  try {
    return text.length > MOST_CHARS ? <Pre text={text} /> : all(lexer(text, { gfm: true, tokenizer }));
  } catch {
    // Thousands of nested quotes exhaust the stack.
    return <Pre text={text} />;
  }
}

export function Markdown({ text }: { text: string }): VNode {
  return <div class="prose">{useMemo(() => read(text), [text])}</div>;
}
