import { expect } from 'vitest';
import { task } from '../support/autopilot.ts';
import { read, write } from '../support/world.ts';

const MOST_STEPS = 60;
const CONFIG = {
  providers: { discover: ['a', 'b'], draft: 'a', negotiate: ['a', 'b'], review: ['b', 'c'] },
  max_diff_files: 20,
};

/** A person who types the next command whatever became of the last. Only `act` can be killed. */
export function personIn(world, state, env) {
  const parse = (run) => ({
    ...run,
    result: run.exitCode !== undefined && run.stdout ? JSON.parse(run.stdout) : undefined,
  });
  const person = {
    look: (args, cwd?) => world.json(args, { env, ...(cwd && { cwd }) }),

    async act(args, cwd?) {
      state.client = world.pilot([...args, '--json'], { env, ...(cwd && { cwd }) });
      const run = await state.client;
      state.client = undefined;
      if (run.exitCode !== undefined) state.commandsEnded++;
      person.log.push(
        `${args.join(' ')} -> ${run.exitCode ?? run.signal} ${run.exitCode ? run.stderr.split('\n').at(-1) : ''}`,
      );
      // A fault that the product did not foresee.
      expect(run.stderr).not.toContain('E3D_PILOT_DEBUG');
      return parse(run);
    },

    /** Follows every job that is still running, then takes the next step, until there is none. */
    async persist(next) {
      for (let steps = 0; steps < MOST_STEPS; steps++) {
        const jobs = await person.look(['jobs', 'list']);
        const running = jobs.find(({ state }) => state === 'running');
        if (running) await person.act(['jobs', 'attach', running.id]);
        else if ((await next(jobs)) === 'done') return;
      }
      throw new Error(`It did not end in ${MOST_STEPS} steps.`);
    },
    log: [],
  };
  return person;
}

async function debate({ person, name }) {
  await person.persist(async (jobs) => {
    const mine = jobs.filter(({ label }) => label.includes(name));
    if (mine.length === 0) return person.act(['debate', `${name}?`, '--providers', 'a,b,c']);
    expect(mine).toHaveLength(1);
    // Too many of its seats may have failed, but it must say so.
    expect(mine[0].state === 'succeeded' || /seat|answer|synth/i.test(mine[0].reason), mine[0].reason).toBe(true);
    return 'done';
  });
}

const DECISION_EVENTS = {
  approve: 'implementation_approved',
  'approve-merge': 'merge_approved',
  merge: 'merge_completed',
};

async function pipeline({ world, person, host }) {
  const repo = world.repo({ config: CONFIG });
  const forge = await host?.hosting(repo.path);
  const acknowledged = [];
  await person.persist(async () => {
    const [idea] = await person.look(['ideas', 'list'], repo.path);
    if (!idea) return person.act(['run', '--stage', 'all'], repo.path);
    if (idea.status === 'merged') return 'done';
    const { waiting } = await person.look(['ideas', 'show', idea.idea_id], repo.path);
    const failedAt = idea.outcomes.at(-1)?.targets[0]?.failure?.stage.replace('verify', 'review');
    const [verb, ...flags] = {
      proposed: ['approve'],
      approved_for_implementation: ['implement'],
      implementing: waiting ? ['resume'] : ['implement'],
      implementation_failed: failedAt ? ['repair-run', '--from-stage', failedAt] : ['implement'],
      implemented: ['approve-merge'],
      approved_for_merge: ['merge'],
    }[idea.status];
    const { exitCode } = await person.act(['ideas', verb, idea.idea_id, ...flags], repo.path);
    if (exitCode === 0 && DECISION_EVENTS[verb]) acknowledged.push(DECISION_EVENTS[verb]);
  });

  const events = repo.events();
  const ofType = (type) => events.filter(({ event }) => event === type);
  for (const type of [...acknowledged, 'idea_proposed', 'implementation_completed'])
    expect(ofType(type), type).toHaveLength(1);
  const [{ reviewed_sha, final_pr_head_sha }] = ofType('implementation_completed')[0].outcome.targets;
  for (const reviewer of 'bc')
    expect(read(world.shared('chaos.log'))).toContain(`e3d-provider-${reviewer} ${reviewed_sha}`);
  expect(ofType('merge_approved')[0].head_sha).toBe(final_pr_head_sha);
  const tasks = repo
    .git('log', '--format=%(trailers:key=E3d-Task,valueonly)', reviewed_sha)
    .split('\n')
    .filter(Boolean);
  expect(tasks.filter((id) => id.startsWith('phase')).sort()).toEqual(['phase-1', 'phase-2', 'phase-3']);
  expect(new Set(tasks).size).toBe(tasks.length);
  const onForge = forge?.git ?? repo.git;
  expect(await onForge('rev-list', '--count', 'main')).toBe('2');
  expect(await onForge('rev-parse', 'main^{tree}')).toBe(repo.git('rev-parse', `${final_pr_head_sha}^{tree}`));
  if (forge) expect(await forge.pulls()).toHaveLength(1);
  return [repo];
}

async function autopilot({ world, person }) {
  const repo = world.repo({ config: null });
  const plan = write(
    world.fresh('plan'),
    JSON.stringify({ tasks: [task('t1'), task('t2'), task('t3', ['t1']), task('t4', ['t2', 't3'])] }),
  );
  await person.persist(async (jobs) => {
    const mine = jobs.filter((job) => job.repo === repo.path);
    if (mine.length === 0)
      return person.act(['autopilot', 'run', '--plan', plan, '--model', 'a', '--reviewer', 'b'], repo.path);
    if (mine[0].state === 'paused') return person.act(['autopilot', 'resume'], repo.path);
    const { tasks } = await person.look(['autopilot', 'status'], repo.path);
    // A task may have used up its attempts, but nothing else may end the run.
    expect(mine[0].state === 'succeeded' || tasks.some(({ status }) => status === 'failed'), mine[0].reason).toBe(true);
    const verified = tasks.filter(({ status }) => status === 'verified').map(({ title }) => title);
    expect(repo.git('log', '--format=%s').split('\n').sort()).toEqual([...verified, 'Start'].sort());
    expect([mine.length, repo.git('status', '--porcelain')]).toEqual([1, '']);
    return 'done';
  });
  return [repo];
}

async function fleet({ world, person }) {
  const repos = [1, 2, 3].map(() => world.repo({ config: CONFIG }));
  const file = write(`${world.fresh('fleet')}/fleet.json`, JSON.stringify(repos.map(({ path }) => path)));
  const earlier = new Set((await person.look(['jobs', 'list'])).map(({ id }) => id));
  await person.persist(async (all) => {
    const jobs = all.filter(({ id }) => !earlier.has(id));
    if (jobs.length === 0) return person.act(['fleet', file, '--parallel', '2']);
    const runs = jobs.filter(({ kind }) => kind === 'discovery');
    expect(runs.map(({ repo }) => repo).sort()).toEqual(repos.map(({ path }) => path).sort());
    for (const { repo, state } of runs) {
      const ideas = await person.look(['ideas', 'list'], repo);
      expect(ideas.map(({ status }) => status)).toEqual(state === 'succeeded' ? ['proposed'] : []);
    }
    return 'done';
  });
  return repos;
}

/** Each runs to its end, checks what is particular to it, and returns the repositories that it used. */
export const STORIES = { pipeline, debate, autopilot, fleet };
