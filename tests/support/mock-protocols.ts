// What each vendor's API sends for a reply of the form { text, calls, cutOff, search }.
// Every reply uses 1000 input tokens, 400 of them cached, and 100 output tokens.
// `search` is { count, urls, error, pause }; `calls` is a list of [tool, input].

let serial = 0;
const withIds = (calls = []) => calls.map(([name, input]) => ({ id: `call_${++serial}`, name, input }));
const times = (count = 0) => Array.from({ length: count }, () => `search_${++serial}`);

function chat({ text = '', calls, cutOff, unmeasured }, { model, body }) {
  const tool_calls = withIds(calls).map(({ id, name, input }, index) => ({
    index,
    id,
    type: 'function',
    function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
    extra_content: { google: { thought_signature: 'signed-thought' } },
  }));
  const message = { role: 'assistant', content: text, ...(calls && { tool_calls }) };
  const finish_reason = cutOff ? 'length' : calls ? 'tool_calls' : 'stop';
  // As at Google and xAI, 30 tokens of thinking are in the total alone.
  const usage = unmeasured
    ? undefined
    : { prompt_tokens: 1000, completion_tokens: 70, total_tokens: 1100, prompt_tokens_details: { cached_tokens: 400 } };
  if (!body.stream) return { model, choices: [{ index: 0, message, finish_reason }], usage };
  return [
    { model, choices: [{ index: 0, delta: message }] },
    { model, choices: [{ index: 0, delta: {}, finish_reason }], usage },
  ];
}

function messages({ text, calls, cutOff, search }, { model }) {
  const results = search?.urls?.map((url) => ({
    type: 'web_search_result',
    url,
    title: 'A <b>page</b>',
    encrypted_content: 'sealed',
  }));
  const cited = results?.at(-1);
  const blocks = [
    ...times(search?.count).flatMap((id) => [
      [
        { type: 'server_tool_use', id, name: 'web_search', input: {} },
        { type: 'input_json_delta', partial_json: '{"query":"q"}' },
      ],
      [
        {
          type: 'web_search_tool_result',
          tool_use_id: id,
          content: search.error ? { type: 'web_search_tool_result_error', error_code: search.error } : results,
        },
      ],
    ]),
    text && [
      { type: 'text', text: '' },
      cited && {
        type: 'citations_delta',
        citation: {
          ...cited,
          type: 'web_search_result_location',
          cited_text: 'It says so here.',
          encrypted_index: 'i',
        },
      },
      { type: 'text_delta', text },
    ],
    ...withIds(calls).map(({ id, name, input }) => [
      { type: 'tool_use', id, name, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(input) },
    ]),
  ].filter(Boolean);
  const stop_reason = cutOff ? 'max_tokens' : search?.pause ? 'pause_turn' : calls ? 'tool_use' : 'end_turn';
  return [
    { type: 'message_start', message: { id: 'm', model, usage: { input_tokens: 600, cache_read_input_tokens: 400 } } },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.filter(Boolean).map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 100 } },
    { type: 'message_stop' },
  ];
}

function responses({ text, calls, search }, { model }) {
  const annotations = (search?.urls ?? []).map((url) => ({
    type: 'url_citation',
    url,
    title: 'A page',
    start_index: 0,
    end_index: 1,
  }));
  const output = [
    ...times(search?.count).map((id) => ({ type: 'web_search_call', id, action: { type: 'search', query: 'q' } })),
    ...withIds(calls).map(({ id, name, input }) => ({
      type: 'function_call',
      id,
      call_id: id,
      name,
      arguments: JSON.stringify(input),
    })),
    text && { type: 'message', id: 'm', role: 'assistant', content: [] },
  ]
    .filter(Boolean)
    .map((item) => ({ ...item, status: 'completed' }));
  const response = { id: 'r', object: 'response', created_at: 1, model, output: [] };
  const usage = { input_tokens: 1000, output_tokens: 100, input_tokens_details: { cached_tokens: 400 } };
  return [
    { type: 'response.created', response },
    ...output.flatMap((item, output_index) => {
      const place = { item_id: item.id, output_index, content_index: 0 };
      const words = [
        { type: 'response.output_text.delta', ...place, delta: text },
        ...annotations.map((annotation, annotation_index) => ({
          type: 'response.output_text.annotation.added',
          ...place,
          annotation_index,
          annotation,
        })),
      ];
      return [
        { type: 'response.output_item.added', output_index, item },
        ...(item.type === 'message' ? words : []),
        { type: 'response.output_item.done', output_index, item },
      ];
    }),
    { type: 'response.completed', response: { ...response, status: 'completed', usage } },
  ];
}

function generateContent({ text, search }) {
  const groundingMetadata = search && {
    webSearchQueries: times(search.count),
    groundingChunks: search.urls.map((url) => ({
      web: {
        uri: `https://vertexaisearch.cloud.google.com/grounding-api-redirect/${btoa(url)}`,
        title: new URL(url).hostname,
      },
    })),
  };
  return [
    {
      candidates: [{ content: { role: 'model', parts: [{ text }] }, finishReason: 'STOP', groundingMetadata }],
      usageMetadata: { promptTokenCount: 1000, cachedContentTokenCount: 400, candidatesTokenCount: 100 },
    },
  ];
}

function converse({ text, calls }) {
  const uses = withIds(calls).map(({ id, name, input }) => ({ toolUse: { toolUseId: id, name, input } }));
  return {
    output: { message: { role: 'assistant', content: [...(text ? [{ text }] : []), ...uses] } },
    stopReason: calls ? 'tool_use' : 'end_turn',
    usage: { inputTokens: 600, cacheReadInputTokens: 400, outputTokens: 100, totalTokens: 1100 },
  };
}

/** By the end of the request's path. A list is sent as a stream of events, and anything else as JSON. */
export const PROTOCOLS = {
  '/chat/completions': chat,
  '/v1/messages': messages,
  '/responses': responses,
  ':streamGenerateContent': generateContent,
  '/converse': converse,
};
