// A stdio server with one loosely declared tool. It appends the arguments of
// each call to the file that it is given.
import fs from 'node:fs';
import readline from 'node:readline';

const tool = {
  name: 'book',
  description: 'Books a room.',
  inputSchema: {
    type: 'object',
    properties: {
      room: { type: 'string', pattern: '^[A-Z][0-9]+$' },
      seats: { type: 'integer', minimum: 1, maximum: 37 },
      labels: { type: 'object', additionalProperties: { type: 'string' } },
      day: { type: 'string', format: 'date' },
      dryRun: { type: 'boolean' },
    },
    required: ['room', 'seats'],
  },
};

const methods = {
  initialize: () => ({ protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 'rooms', version: '1' } }),
  'tools/list': () => ({ tools: [tool] }),
  'tools/call': (params) => {
    fs.appendFileSync(process.argv[2], `${JSON.stringify(params.arguments)}\n`);
    return { content: [{ type: 'text', text: `Booked ${params.arguments.room}.` }] };
  },
};

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const outcome = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: 'method not found' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
}
