import { toolSettings } from '../../scripts/scratch.ts';

export default async function setup(project) {
  project.provide('tools', await toolSettings());
}
