import { UserError } from '../core/errors.ts';
import type { Card, Project } from '../core/forge/card.ts';
import type { Api } from './api.ts';

interface Item {
  id: string;
  project: { id: string };
  /** Empty for anything but a draft. */
  content: { id?: string; body?: string } | null;
}

interface Board {
  id: string;
  field: { id?: string; options?: { id: string; name: string }[] } | null;
  items: { nodes: (Item | null)[] };
}

interface Survey {
  repositoryOwner: { projectV2: Board | null } | null;
  nodes: (Item | null)[];
  resource?: { id?: string } | null;
}

const SURVEY = `query($owner: String!, $number: Int!, $known: [ID!]!, $pull: URI!, $hasPull: Boolean!) {
  repositoryOwner(login: $owner) { ... on ProjectV2Owner { projectV2(number: $number) {
    id
    field(name: "Status") { ... on ProjectV2SingleSelectField { id options { id name } } }
    items(last: 100) { nodes { ...item } }
  } } }
  nodes(ids: $known) { ...item }
  resource(url: $pull) @include(if: $hasPull) { ... on PullRequest { id } }
}
fragment item on ProjectV2Item { id project { id } content { ... on DraftIssue { id body } } }`;

/** Runs a mutation, and returns the id of the item that it names in `field`. */
async function change(api: Api, name: string, input: object, field?: string): Promise<string> {
  const type = `${name.replace(/^./, (letter) => letter.toUpperCase())}Input`;
  const selection = field ? `item: ${field} { id }` : 'clientMutationId';
  const { result } = await api.graphql<{ result: { item?: { id: string } } | null }>(
    `mutation($input: ${type}!) { result: ${name}(input: $input) { ${selection} } }`,
    { input },
  );
  if (!result) throw new UserError('It was removed from the project at that moment. The next change will mend that.');
  return result.item?.id ?? '';
}

const letters = (name: string): string => name.toLowerCase().replace(/[^a-z]/g, '');

export async function placeCard(
  api: Api,
  { url, owner, number }: Project,
  { ideaId, title, body, pullUrl, itemId, columns }: Card,
): Promise<{ project_item_id: string; project_kind: 'draft' | 'pr' }> {
  const asked = { owner, number, known: itemId ? [itemId] : [], pull: pullUrl ?? url, hasPull: pullUrl !== null };
  const { repositoryOwner, nodes, resource } = await api.graphql<Survey>(SURVEY, asked);
  const board = repositoryOwner?.projectV2;
  if (!board) throw new UserError(`There is no project at ${url}. Check the URL, and that the token may see it.`);
  const projectId = board.id;
  // A draft that the ledger does not know was made just before a crash, or from another clone.
  const draft =
    nodes.find((item) => item?.project?.id === projectId && item.content?.id) ??
    board.items.nodes.find((item) => item?.content?.body?.startsWith(`\`${ideaId}\``));

  async function place(): Promise<string> {
    if (resource?.id) {
      // For a pull request that is on the board already, this returns the item that it has.
      const item = await change(api, 'addProjectV2ItemById', { projectId, contentId: resource.id }, 'item');
      if (draft) await change(api, 'deleteProjectV2Item', { projectId, itemId: draft.id });
      return item;
    }
    if (!draft) return change(api, 'addProjectV2DraftIssue', { projectId, title, body }, 'projectItem');
    await change(api, 'updateProjectV2DraftIssue', { draftIssueId: draft.content?.id, title, body });
    return draft.id;
  }

  const item = await place();
  const [column] = columns.flatMap(
    (name) => board.field?.options?.filter((it) => letters(it.name) === letters(name)) ?? [],
  );
  if (column) {
    const input = { projectId, itemId: item, fieldId: board.field?.id, value: { singleSelectOptionId: column.id } };
    await change(api, 'updateProjectV2ItemFieldValue', input);
  }
  return { project_item_id: item, project_kind: resource?.id ? 'pr' : 'draft' };
}
