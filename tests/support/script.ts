// Shell snippets from which the tests' scripted providers are put together.

export const say = (text) => `cat <<'REPLY'\n${text}\nREPLY`;

export const position = (text, status = 'approved') => say(`Because of reasons.\nPOSITION: ${text}\nstatus: ${status}`);

export const synthesis = (answer, consensus = 'full', dissent = 'none') =>
  say(`FINAL ANSWER: ${answer}\nCONSENSUS: ${consensus}\nDISSENT: ${dissent}`);

export const phase = (number, touches, ...annotations) =>
  [
    `## Phase ${number} - Step ${number}`,
    `<!-- pilot:touches=${touches} -->`,
    ...annotations.map((text) => `<!-- ${text} -->`),
    'Do it.',
  ].join('\n');

export const spec = (...phases) =>
  [
    '# A change',
    '## Overview',
    '## Goals',
    '## Non-Goals',
    '## Existing Files',
    '## Shared Constraints',
    ...phases,
  ].join('\n');

export const draft = (...phases) =>
  say(`\`\`\`spec\n${spec(...phases)}\n\`\`\`\n---DRAFT-STATUS---\nstatus: ok\nreason: fits`);

export const negotiation = (status, reason = 'fine') => say(`---STATUS---\nstatus: ${status}\nreason: ${reason}`);

export const verdict = (status, reason = 'fine') => say(`---VERDICT---\nstatus: ${status}\nreason: ${reason}`);

/** Waits until the test calls `world.open(name)`, so that no test depends on timing. */
export const gate = (name) => `until [ -e "$SHARED/gate-${name}" ]; do [ -d "$SHARED" ] || exit 1; sleep 0.05; done`;

/** Runs `first` on the first call that reaches it, and `later` on the others. */
export const firstTime = (mark, first, later) =>
  `if mkdir "$SHARED/once-${mark}" 2>/dev/null; then\n${first}\nelse\n${later}\nfi`;

export const inRound = (round, then, otherwise = ':') =>
  `if [ "$round" = ${round} ]; then\n${then}\nelse\n${otherwise}\nfi`;

export const DEFAULT_STAGES = {
  debate: position('Use SQLite.'),
  synthesis: synthesis('Use SQLite.'),
  draft: draft(phase(1, 'app.txt')),
  negotiate: negotiation('approved'),
  execute: 'echo changed >> app.txt; echo Done.',
  review: verdict('approved'),
};

/** Runs the snippet for the call's stage. */
export function byStage(stages) {
  const cases = Object.entries(stages).map(([stage, snippet]) => `${stage})\n${snippet}\n;;`);
  return ['case $E3D_PILOT_STAGE in', ...cases, 'esac'].join('\n');
}

/** A provider program that logs its own calls, keeps each prompt, and then runs the snippet for the stage. */
export function providerScript(name, stages) {
  const { check = 'exit 0', ...rest } = { ...DEFAULT_STAGES, ...stages };
  return `#!/bin/sh
if [ "$E3D_PILOT_CHECK" = 1 ]; then ${check}; fi
round=$(sed -n 's/^# Your turn: round //p' "$1")
call="${name} $E3D_PILOT_STAGE\${round:+ $round}\${E3D_PILOT_TASK:+ $E3D_PILOT_TASK}"
cp "$1" "$SHARED/prompt $call"
echo "start $call" >>"$SHARED/calls.log"
trap 'echo "end $call" >>"$SHARED/calls.log"' EXIT
${byStage(rest)}
`;
}
