// A stdio server with loosely declared tools.
//
//   --calls FILE         gets the arguments of each call of book
//   --instructions TEXT  is what the handshake says
//   --hang-if FILE       if that exists, the server never finishes starting
import fs from 'node:fs';
import readline from 'node:readline';
import { parseArgs } from 'node:util';

const string = { type: 'string' };
const { values: flags } = parseArgs({ options: { calls: string, instructions: string, 'hang-if': string } });
const hangs = fs.existsSync(flags['hang-if'] ?? '');

const text = (words) => ({ type: 'text', text: words });
const room = { type: 'string', pattern: '^[A-Z][0-9]+$' };
const ofRoom = { type: 'object', properties: { room }, required: ['room'] };

const tools = {
  book: {
    description: 'Books a room.',
    inputSchema: {
      type: 'object',
      properties: {
        room,
        seats: { type: 'integer', minimum: 1, maximum: 37 },
        labels: { type: 'object', additionalProperties: { type: 'string' } },
        day: { type: 'string', format: 'date' },
        dryRun: { type: 'boolean' },
      },
      required: ['room', 'seats'],
    },
    run(args) {
      fs.appendFileSync(flags.calls, `${JSON.stringify(args)}\n`);
      return { content: [text(`Booked ${args.room}.`)] };
    },
  },
  measure: {
    description: 'Gives structured content.',
    inputSchema: ofRoom,
    outputSchema: { type: 'object', properties: { area: { type: 'number' } }, required: ['area'] },
    run: () => ({ content: [text('{"area":12.5}')], structuredContent: { area: 12.5 } }),
  },
  describe: {
    description: 'Gives text and an embedded resource.',
    inputSchema: ofRoom,
    run: () => ({ content: [text('Café <b>"Ω"</b> 🪑'), { type: 'resource', resource: { uri: 'rooms://plan', mimeType: 'text/plain', text: 'A door, two windows.' } }] }),
  },
  cancel: {
    description: 'Fails as a tool.',
    inputSchema: ofRoom,
    run: () => ({ content: [text('There is no such booking.')], isError: true }),
  },
  unlock: {
    description: 'Fails as a request.',
    inputSchema: ofRoom,
    run() {
      throw { code: -32603, message: 'the lock is jammed' };
    },
  },
};

const methods = {
  initialize: () => ({
    protocolVersion: '2025-11-25', capabilities: { tools: {}, resources: {} }, serverInfo: { name: 'rooms', version: '1' }, instructions: flags.instructions,
  }),
  'tools/list': () => ({ tools: Object.entries(tools).map(([name, tool]) => ({ name, ...tool })) }),
  'tools/call': (params) => tools[params.name].run(params.arguments),
  'resources/list': () => ({ resources: [{ uri: 'rooms://plan', name: 'plan' }] }),
};

function answer(method, params) {
  try {
    return methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: 'method not found' } };
  } catch (error) {
    return { error };
  }
}

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined && !hangs) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer(method, params) }));
}
