import { expect, test } from 'vitest';
import { searchPolicy } from '../src/providers/api/search-policy.ts';
import { ANSWER, never, refuse, useModels } from './support/mock-models.ts';
import { read, useWorld } from './support/world.ts';

const models = await useModels();
const world = useWorld(models.settings);

const VENDORS = 'anthropic-api,openai-api,gemini-api,xai-api';
const debate = (seats, env = {}, ...args) =>
  world.json(['debate', 'What is new?', '--providers', seats, '--rounds', '1', ...args], { env });
const finding = (search, text = ANSWER) => ({ text, search: { count: 1, urls: ['https://example.org/'], ...search } });
const searching = () => models.requests.filter(({ body }) => body.tools);

test('each vendor searches with its own tool, and the synthesizer never does', async () => {
  models.reply = ({ vendor, body }) =>
    body.tools && finding({ count: vendor === 'gemini' ? 4 : 2, urls: [`https://${vendor}.example.org/page`] });
  const { web_search, usage, warnings } = await debate(`${VENDORS},a`);
  expect(warnings).toEqual([]);
  expect(web_search).toMatchObject({
    enabled: true,
    models_with_search: 4,
    models_total: 5,
    searches_by_provider: { 'anthropic-api': 2, 'openai-api': 2, 'gemini-api': 4, 'xai-api': 2 },
    citations: [
      { provider: 'anthropic-api', domain: 'anthropic.example.org', excerpt: 'It says so here.' },
      { provider: 'openai-api', url: 'https://openai.example.org/page', title: 'A page' },
      { provider: 'gemini-api', title: 'gemini.example.org' },
      { provider: 'xai-api', domain: 'xai.example.org' },
    ],
    flags: { cap_exceeded: ['gemini-api'], unavailable: [], citations_dropped: 0 },
  });
  expect(usage.searches).toBe(10);
  expect(Object.fromEntries(searching().map(({ path, body }) => [path, body]))).toMatchObject({
    '/anthropic/v1/messages': { tools: [{ type: 'web_search_20250305', max_uses: 3 }] },
    '/openai/v1/responses': { tools: [{ type: 'web_search' }], max_tool_calls: 3, store: false },
    '/gemini/v1beta/models/gemini-2.5-pro:streamGenerateContent': { tools: [{ googleSearch: {} }] },
    '/xai/v1/responses': { tools: [{ type: 'web_search' }], store: false },
  });
  const [synthesis, ...others] = models.requests.filter(({ body }) => !body.tools);
  expect(others).toEqual([]);
  expect(synthesis.text).toContain('You are the synthesizer');
  expect(synthesis.text).not.toContain('It says so here.');
});

test('what a search brings back is filtered, cut short and made inert', async () => {
  const urls = [
    'https://ads.example.org/denied',
    'https://notexample.org/unlisted',
    'https://example.org/past-the-limit',
    'https://docs.example.org/quoted',
  ];
  const text = `See ![](https://example.net/leak?q=question) and vec![1].\n${ANSWER}`;
  models.reply = ({ vendor, body }) =>
    body.tools && finding({ urls: vendor === 'anthropic' ? ['javascript:alert(1)', ...urls] : urls.slice(0, 2) }, text);
  const result = await debate(VENDORS, {
    E3D_DEBATE_SEARCH_ALLOW_DOMAINS: 'Example.org, example.com',
    E3D_DEBATE_SEARCH_DENY_DOMAINS: 'ads.example.org',
    E3D_DEBATE_SEARCH_MAX_CITATIONS: '1',
    E3D_DEBATE_SEARCH_EXCERPT_CHARS: '8',
  });
  expect(result.web_search.citations).toMatchObject([{ url: urls[3], excerpt: 'It says…' }]);
  expect(result.web_search.citations[0].title).not.toContain('<');
  expect(result.web_search.flags.citations_dropped).toBe(10);
  for (const vendor of ['anthropic', 'openai', 'xai']) {
    expect(models.to(vendor)[0].text).toContain('"allowed_domains":["example.org","example.com"]');
  }
  expect(read(result.transcript_path)).toContain('See (image removed) and vec![1].');
});

test('a model whose search goes wrong is asked again without, and a paused one is handed its turn back', async () => {
  const cases = {
    'anthropic-api:disabled': [refuse(400, 'Web search is not enabled'), /not enabled/],
    'anthropic-api:failing': [finding({ error: 'unavailable' }), /every search failed/],
    'anthropic-api:straying': [{ calls: [['bash', {}]] }, /a tool other than search/],
    'openai-api:chat-only': [refuse(404, 'No such route'), /HTTP 404/],
  };
  models.reply = ({ model, body }) => {
    if (model === 'paused' && body.tools)
      return body.messages.length === 1 ? finding({ pause: true }, 'Looking.') : finding();
    return body.tools && (cases[`anthropic-api:${model}`] ?? cases[`openai-api:${model}`])[0];
  };
  const result = await debate(`a,anthropic-api:paused,${Object.keys(cases)}`);
  expect(result.web_search.searches_by_provider['anthropic-api:paused']).toBe(2);
  expect(models.to('paused')[1].text).toContain('"encrypted_content":"sealed"');
  expect(result.seats_unavailable).toEqual([]);
  expect(result.web_search.flags.unavailable).toEqual(
    Object.entries(cases).map(([provider, [, reason]]) => ({ provider, reason: expect.stringMatching(reason) })),
  );
  expect(result.warnings.join('\n')).toContain('For openai-api:chat-only, web search was unavailable');
  expect(models.to('chat-only')[1]).toMatchObject({
    path: '/openai/v1/chat/completions',
    text: expect.stringContaining('do not claim to have searched'),
  });
  // The two replies that were paid for and not used count too.
  expect(result.usage.est_input_tokens).toBeGreaterThan(8000);
});

test('a search that hangs is given up, and one that the settings forbid is not begun', async () => {
  models.reply = ({ body }) => body.tools && never();
  const env = { E3D_DEBATE_SEARCH_TIMEOUT_SEC: '0.3', E3D_DEBATE_WEB_SEARCH_PROVIDERS: 'xai-api' };
  const { web_search, seats_answered } = await debate('xai-api,openai-api', env);
  expect(seats_answered).toBe(2);
  expect(searching().filter(({ vendor }) => vendor !== 'xai')).toEqual([]);
  expect(web_search.flags.unavailable).toEqual([
    { provider: 'xai-api', reason: 'timed out after 0.3 s' },
    { provider: 'openai-api', reason: 'E3D_DEBATE_WEB_SEARCH_PROVIDERS leaves it out' },
  ]);
});

test.each([
  ['E3D_DEBATE_SEARCH_DENY_DOMAINS', 'https://example.org/'],
  ['E3D_DEBATE_SEARCH_MAX_PER_CALL', 'many'],
  ['E3D_DEBATE_WEB_SEARCH', 'off'],
])('%s=%s forbids search', (name, value) => {
  expect(() => searchPolicy('openai-api', { [name]: value })).toThrow(name);
});
