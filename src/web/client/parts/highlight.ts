import bash from 'highlight.js/lib/languages/bash';
import cpp from 'highlight.js/lib/languages/cpp';
import csharp from 'highlight.js/lib/languages/csharp';
import css from 'highlight.js/lib/languages/css';
import go from 'highlight.js/lib/languages/go';
import ini from 'highlight.js/lib/languages/ini';
import java from 'highlight.js/lib/languages/java';
import json from 'highlight.js/lib/languages/json';
import kotlin from 'highlight.js/lib/languages/kotlin';
import php from 'highlight.js/lib/languages/php';
import python from 'highlight.js/lib/languages/python';
import ruby from 'highlight.js/lib/languages/ruby';
import rust from 'highlight.js/lib/languages/rust';
import sql from 'highlight.js/lib/languages/sql';
import swift from 'highlight.js/lib/languages/swift';
import typescript from 'highlight.js/lib/languages/typescript';
import xml from 'highlight.js/lib/languages/xml';
import yaml from 'highlight.js/lib/languages/yaml';
import { createLowlight } from 'lowlight';

const lowlight = createLowlight({
  bash,
  cpp,
  csharp,
  css,
  go,
  ini,
  java,
  json,
  kotlin,
  php,
  python,
  ruby,
  rust,
  sql,
  swift,
  typescript,
  xml,
  yaml,
});
lowlight.registerAlias({ typescript: ['js', 'jsx', 'mjs', 'cjs'], cpp: ['c', 'h'] });

export type Piece = { text: string; kind?: string };
type Node = ReturnType<typeof lowlight.highlight>['children'][number];

const MOST_CHARS = 100_000;

function piecesOf(node: Node, kind?: string): Piece[] {
  if (node.type === 'text') return [{ text: node.value, kind }];
  if (node.type !== 'element') return [];
  return node.children.flatMap((child) => piecesOf(child, (node.properties.className as string[])[0]));
}

/** Each line in pieces. Lines are coloured together, since a string or a comment may span several. */
export function highlight(file: string, lines: string[]): Piece[][] {
  const [language = '', code] = [file.split('.').at(-1), lines.join('\n')];
  if (!lowlight.registered(language) || code.length > MOST_CHARS) return lines.map((text) => [{ text }]);
  const result: Piece[][] = [[]];
  for (const { text, kind } of lowlight.highlight(language, code).children.flatMap((node) => piecesOf(node))) {
    for (const [index, part] of text.split('\n').entries()) {
      if (index > 0) result.push([]);
      result.at(-1)?.push({ text: part, kind });
    }
  }
  return result;
}
