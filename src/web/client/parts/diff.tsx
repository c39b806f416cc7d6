import { parsePatch, type StructuredPatch, type StructuredPatchHunk } from 'diff';
import { h, type VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { count } from '../../../core/text.ts';
import { highlight } from './highlight.ts';
import { Pre } from './markdown.tsx';

/** Files are open until this many lines are on the page. */
const OPEN_LINES = 3000;

const linesOf = ({ hunks }: StructuredPatch, mark = ''): number =>
  hunks.reduce((sum, { lines }) => sum + lines.filter((line) => line.startsWith(mark)).length, 0);

const bare = (name = ''): string => name.replace(/^[ab]\//, '');

function Hunk({ file, hunk: { lines, oldStart, newStart } }: { file: string; hunk: StructuredPatchHunk }): VNode {
  const side = (marks: RegExp) =>
    highlight(
      file,
      lines.flatMap((line) => (marks.test(line) ? [line.slice(1)] : [])),
    );
  const [before, after] = [side(/^[ -]/), side(/^[ +]/)];
  let [old, now] = [0, 0];
  const rows = lines.map((line) => {
    const mark = line[0];
    const [inOld, inNew] = [mark === ' ' || mark === '-', mark === ' ' || mark === '+'];
    const pieces = inNew ? after[now] : inOld ? before[old] : [{ text: line.slice(1), kind: 'hljs-comment' }];
    return h(
      'tr',
      { class: { '+': 'added', '-': 'removed' }[mark as string] },
      <td class="line">{inOld && oldStart + old++}</td>,
      <td class="line">{inNew && newStart + now++}</td>,
      <td class="mark">{mark}</td>,
      <td>{pieces?.map(({ text, kind }) => (kind ? h('span', { class: kind }, text) : text))}</td>,
    );
  });
  return <tbody>{rows}</tbody>;
}

function remarksOn({ isCreate, isDelete, oldMode, newMode = '', hunks, isBinary }: StructuredPatch): string {
  const kind = { '120000': 'symbolic link', '160000': 'submodule', '100755': 'executable' }[newMode];
  const mode = oldMode && newMode && `mode ${oldMode} → ${newMode}`;
  const content = isBinary ? 'binary content changed, not shown' : isCreate && hunks.length === 0 && 'empty';
  return [isCreate && 'new', isDelete && 'deleted', kind, mode, content].filter(Boolean).join(', ');
}

const Counts = ({ files }: { files: StructuredPatch[] }): VNode => (
  <span class="counts">
    <span class="good">+{files.reduce((sum, file) => sum + linesOf(file, '+'), 0)}</span>{' '}
    <span class="bad">−{files.reduce((sum, file) => sum + linesOf(file, '-'), 0)}</span>
  </span>
);

function File({ file, fits }: { file: StructuredPatch; fits: boolean }): VNode {
  const [open, setOpen] = useState(fits);
  const name = bare(file.isDelete ? file.oldFileName : file.newFileName);
  const hunks = useMemo(
    () => open && file.hunks.map((hunk) => <Hunk key={hunk.newStart} file={name} hunk={hunk} />),
    [open, file],
  );
  return (
    <details class="file" open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary data-row>
        <code>{file.isRename ? `${bare(file.oldFileName)} → ${name}` : name}</code>
        <span class="quiet">{remarksOn(file)}</span>
        <Counts files={[file]} />
      </summary>
      {hunks && hunks.length > 0 && <table class="code">{hunks}</table>}
    </details>
  );
}

function filesOf(patch: string): StructuredPatch[] | undefined {
  try {
    return parsePatch(`${patch}\n`).filter(({ oldFileName, newFileName }) => oldFileName ?? newFileName);
  } catch {
    return undefined;
  }
}

export function Diff({ patch }: { patch: string }): VNode {
  const files = useMemo(() => filesOf(patch), [patch]);
  if (!files || (files.length === 0 && patch.trim())) return <Pre text={patch} />;
  let shown = 0;
  const fitting = files.map((file) => {
    const fits = shown + linesOf(file) <= OPEN_LINES;
    shown += fits ? linesOf(file) : 0;
    return fits;
  });
  const folded = fitting.filter((fits) => !fits).length;
  return (
    <div class="diff">
      <p class="quiet">
        {count(files.length, 'file')} <Counts files={files} />
        {folded > 0 && ` · ${folded} folded for length: open each to read it`}
      </p>
      {files.map((file, index) => h(File, { file, fits: fitting[index] as boolean }))}
    </div>
  );
}
