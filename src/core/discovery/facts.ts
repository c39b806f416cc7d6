import { fenced } from '../text.ts';
import type { Facts, OwnTopic, Topic } from './types.ts';

/** Sections for a page or a prompt. What others wrote stays inside a fence. */
export function factSections(facts: Facts, topics: Topic[]): string[] {
  return topics
    .flatMap((topic) => facts[topic] ?? [])
    .map(
      ({ heading, text, gap, laidOut }) =>
        `## ${heading}\n\n${gap ? `Not available: ${gap}` : laidOut ? text : text ? fenced(text) : 'None.'}`,
    );
}

export const REPOSITORY_TOPICS: OwnTopic[] = ['history', 'branches', 'issues', 'pulls', 'layout', 'docs', 'todos'];
