import { candidate, ideation, research } from '../support/discovery.ts';
import { DEFAULT_STAGES, draft, negotiation, phase, verdict } from '../support/script.ts';

const sometimes = (percent, then, otherwise) =>
  `if [ $(roll opinion) -lt ${percent} ]; then\n${then}\nelse\n${otherwise}\nfi`;

const STAGES = {
  ...DEFAULT_STAGES,
  discover: research('a model'),
  ideate: ideation('candidate-1', candidate(1, 'Streaks')),
  draft: draft(
    phase(1, 'phase-1.txt'),
    phase(2, 'phase-2.txt', 'pilot:after=none'),
    phase(3, 'phase-3.txt', 'pilot:after=1,2'),
  ),
  negotiate: sometimes(15, negotiation('revise'), negotiation('approved')),
  execute: 'echo done >"$E3D_PILOT_TASK.txt"; echo Done.',
  review: sometimes(
    12,
    verdict('blocked'),
    `echo "approved $0 $(git rev-parse HEAD)" >>"$LOG"\n${verdict('approved')}`,
  ),
};

/**
 * A model that now and then fails, hangs, runs out of quota or talks nonsense, as the seed decides. The folder of its
 * prompt names the job, the call and the attempt. It holds a lock on its call, which a twin would find taken.
 */
export const unreliableModel = `#!/bin/sh
[ "$E3D_PILOT_CHECK" = 1 ] && exit 0
LOG="$SHARED/chaos.log"
attempt=$(basename "$(dirname "$1")")
call="$(basename "$(dirname "$(dirname "$(dirname "$1")")")")/\${attempt%.*}"
roll() { echo $(( $(echo "$CHAOS_SALT $(basename "$0") $attempt $1" | cksum | awk '{print $1}') % 100 )); }
exec 9>"$SHARED/lock-$(echo "$call" | tr / -)"
flock -n 9 || echo "twin $call" >>"$LOG"
echo "start $call $1" >>"$LOG"
sleep 0.$(( $(roll delay) % 5 )) 9>&-
case $(roll fault) in
[0-2]) echo '503 overloaded' >&2; exit 1;;
3) echo 'it broke' >&2; exit 1;;
4) sleep 600 9>&-;;
[5-6]) echo 'try again in 1s' >&2; exit 75;;
[7-9]) [ $E3D_PILOT_STAGE = execute ] || { echo 'Colourless green ideas.'; exit; };;
esac
case $E3D_PILOT_STAGE in
${Object.entries(STAGES)
  .map(([stage, snippet]) => `${stage})\n${snippet}\n;;`)
  .join('\n')}
esac
echo "answered $call $1" >>"$LOG"
`;
