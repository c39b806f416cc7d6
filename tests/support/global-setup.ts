import { toolSettings } from '../../scripts/scratch.ts';
import { fetchGithubRest } from './github-rest.ts';

export default async function setup(project) {
  const [tools] = await Promise.all([toolSettings(), fetchGithubRest()]);
  project.provide('tools', tools);
}
