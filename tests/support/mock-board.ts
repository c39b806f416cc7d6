const notFound = (what) => Object.assign(new Error(`Could not resolve to ${what}.`), { type: 'NOT_FOUND' });

/** Project 7 of the organization acme: its items, and the GraphQL fields that read and change them. */
export function mockBoard(findPull) {
  const board = { items: [], columns: ['Todo', 'In Progress', 'Done'] };
  let serial = 0;
  function add(content) {
    const item = { __typename: 'ProjectV2Item', id: `item-${++serial}`, project: { id: 'project' }, content };
    board.items.push(item);
    return item;
  }
  const itemWith = (id) => board.items.find((item) => item.id === id);
  const project = {
    id: 'project',
    field: () => ({
      __typename: 'ProjectV2SingleSelectField',
      id: 'status',
      options: board.columns.map((name) => ({ id: `option ${name}`, name })),
    }),
    items: ({ last }) => ({ nodes: board.items.slice(-last) }),
  };
  const fields = {
    repositoryOwner: ({ login }) =>
      login === 'acme'
        ? { __typename: 'Organization', projectV2: ({ number }) => (number === 7 ? project : notFound('a project')) }
        : null,
    nodes: ({ ids }) => ids.map((id) => itemWith(id) ?? notFound('a node')),
    resource: ({ url }) => (findPull(url) ? { __typename: 'PullRequest', id: url } : null),
    addProjectV2DraftIssue: ({ input: { title, body } }) => ({
      projectItem: add({ __typename: 'DraftIssue', id: `draft-${serial}`, title, body }),
    }),
    addProjectV2ItemById: ({ input: { contentId } }) => ({
      item:
        board.items.find(({ content }) => content.id === contentId) ??
        add({ __typename: 'PullRequest', id: contentId }),
    }),
    updateProjectV2DraftIssue: ({ input: { draftIssueId, ...text } }) =>
      Object.assign(board.items.find(({ content }) => content.id === draftIssueId).content, text),
    deleteProjectV2Item: ({ input }) => board.items.splice(board.items.indexOf(itemWith(input.itemId)), 1)[0],
    updateProjectV2ItemFieldValue: ({ input: { itemId, value } }) =>
      Object.assign(itemWith(itemId), { column: value.singleSelectOptionId.replace('option ', '') }),
  };
  return { board, fields };
}
