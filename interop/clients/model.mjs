// A mock model on loopback. It makes the given calls of the tool whose name ends
// in "book", one a turn, and keeps what it was shown.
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
  tools: (request) => request.tools.map((tool) => tool.function),
  results: (request) => request.messages.filter((message) => message.role === 'tool').map((message) => message.content),
  reply(_, call) {
    const message = call
      ? { tool_calls: [{ id: call.id, type: 'function', function: { name: call.tool.name, arguments: JSON.stringify(call.args) } }] }
      : { content: 'Done.' };
    return { id: 'chat_1', choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason: call ? 'tool_calls' : 'stop' }] };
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

const routes = { '/responses': responses, '/chat/completions': chat, ':streamGenerateContent': gemini };

export async function startModel(calls) {
  const seen = { tool: undefined, results: [] };
  const server = http.createServer(async (request, response) => {
    const api = Object.entries(routes).find(([path]) => request.url.includes(path))?.[1];
    if (!api || request.method !== 'POST') return response.writeHead(404).end();
    const body = await json(request);
    const tool = api.tools(body).find((candidate) => candidate.name?.endsWith('book'));
    const results = api.results(body).map((result) => JSON.stringify(result));
    if (tool) Object.assign(seen, { tool, results });

    const args = calls[results.length];
    const reply = api.reply(body, tool && args && { id: `call_${results.length}`, tool, args });
    if (Array.isArray(reply)) {
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(reply.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
    } else {
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, seen, close: () => server.close().closeAllConnections() };
}
