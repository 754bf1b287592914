// A mock model on loopback. It makes the given calls, one a turn, and keeps what
// it was shown.
import { once } from 'node:events';
import http from 'node:http';
import { json } from 'node:stream/consumers';

// For each API: the tools and tool results in a request, and the reply that
// holds a call or, given none, ends the conversation.
const responses = {
  tools: (request) => (request.tools ?? []).flatMap((tool) => tool.tools?.map((inner) => ({ ...inner, namespace: tool.name })) ?? tool),
  results: (request) => request.input.filter((item) => item.type === 'function_call_output').map((item) => item.output),
  reply(request, call) {
    const item = call
      ? { type: 'function_call', id: `fc_${call.id}`, call_id: call.id, name: call.tool.name, namespace: call.tool.namespace, arguments: JSON.stringify(call.args), status: 'completed' }
      : { type: 'message', id: 'msg_1', role: 'assistant', status: 'completed', content: [{ type: 'output_text', text: 'Done.', annotations: [] }] };
    const response = { id: 'resp_1', object: 'response', status: 'completed', output: [item], usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } };
    if (!request.stream) return response;
    return [{ type: 'response.created', response: { id: response.id } }, { type: 'response.output_item.done', item }, { type: 'response.completed', response }];
  },
};

const chat = {
  tools: (request) => (request.tools ?? []).map((tool) => tool.function),
  results: (request) => request.messages.filter((message) => message.role === 'tool').map((message) => message.content),
  reply(request, call) {
    const message = call
      ? { tool_calls: [{ index: 0, id: call.id, type: 'function', function: { name: call.tool.name, arguments: JSON.stringify(call.args) } }] }
      : { content: 'Done.' };
    const choice = { index: 0, [request.stream ? 'delta' : 'message']: { role: 'assistant', ...message }, finish_reason: call ? 'tool_calls' : 'stop' };
    const completion = { id: 'chat_1', choices: [choice] };
    return request.stream ? [completion] : completion;
  },
};

const gemini = {
  tools: (request) => (request.tools ?? []).flatMap((tool) => tool.functionDeclarations).map((tool) => ({ ...tool, parameters: tool.parametersJsonSchema })),
  results: (request) => request.contents.flatMap((content) => content.parts).flatMap((part) => part.functionResponse?.response ?? []),
  reply(_, call) {
    const part = call ? { functionCall: { name: call.tool.name, args: call.args } } : { text: 'Done.' };
    return [{ candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }], usageMetadata: { totalTokenCount: 2 } }];
  },
};

const messages = {
  tools: (request) => (request.tools ?? []).map((tool) => ({ ...tool, parameters: tool.input_schema })),
  results: (request) => request.messages.flatMap((message) => message.content).filter((block) => block.type === 'tool_result').map((block) => block.content),
  reply(request, call) {
    const [block, delta] = call
      ? [{ type: 'tool_use', id: call.id, name: call.tool.name, input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(call.args) }]
      : [{ type: 'text', text: '' }, { type: 'text_delta', text: 'Done.' }];
    const usage = { input_tokens: 1, output_tokens: 1 };
    return [
      { type: 'message_start', message: { id: `msg_${call?.id ?? 'last'}`, type: 'message', role: 'assistant', model: request.model, content: [], usage } },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ];
  },
};

const routes = { '/responses': responses, '/chat/completions': chat, ':streamGenerateContent': gemini, '/messages': messages };

const sse = (event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`;

// named finds a tool by the end of its name, since clients put prefixes before it.
export const named = (tools, name) => tools.find((tool) => tool.name?.endsWith(name));

// startModel takes calls of the form {name, args}. It stops at one whose tool it
// was not offered. `seen` has the tools and the whole request of the first turn,
// and the result of each call, as JSON text.
export async function startModel(calls) {
  const seen = { tools: [], request: '', results: [] };
  const server = http.createServer(async (request, response) => {
    const api = Object.entries(routes).find(([path]) => request.url.split('?')[0].endsWith(path))?.[1];
    if (!api || request.method !== 'POST') return response.writeHead(404).end();
    const body = await json(request);
    const tools = api.tools(body);
    const results = api.results(body).map((result) => JSON.stringify(result));
    // A request without tools is for a title or the like.
    if (tools.length > 0 && !seen.request) Object.assign(seen, { tools, request: JSON.stringify(body) });
    if (tools.length > 0) seen.results = results;

    const next = calls[results.length];
    const tool = next && named(tools, next.name);
    const reply = api.reply(body, tool && { id: `call_${results.length}`, tool, args: next.args });
    if (Array.isArray(reply)) {
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(reply.map(sse).join(''));
    } else {
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, seen, close: () => server.close().closeAllConnections() };
}
