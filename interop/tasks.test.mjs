// server-everything's simulate-research-query, which runs only as a task and takes four seconds.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { describe, it } from 'node:test';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { takeResult } from '@modelcontextprotocol/sdk/shared/responseMessage.js';
import { CallToolResultSchema, CreateTaskResultSchema, ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { createServer } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { referenceServers, through } from './connect.mjs';

const name = 'everything__simulate-research-query';

function configure(t, everything) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-tasks-'));
  const config = path.join(folder, 'mcpgate.json');
  fs.writeFileSync(config, JSON.stringify({ state_dir: 'state', list_wait: '50s', upstreams: { everything } }));
  const open = new Set();
  t.after(async () => {
    await Promise.all([...open].map((gateway) => gateway.close()));
    fs.rmSync(folder, { recursive: true });
  });
  // Starts a gateway, with a client that answers each question with the same choice.
  return async (transport, interpretation) => {
    const gateway = await through[transport](config, { capabilities: { elicitation: {} } });
    open.add(gateway);
    gateway.client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: { interpretation } }));
    await gateway.client.listTools();
    return { client: gateway.client, close: () => open.delete(gateway) && gateway.close() };
  };
}

// As in the package's own HTTP mode, each session has a server, and with it the tasks.
async function everythingOnHTTP(t) {
  const sessions = new Map();
  const listener = http.createServer(async (request, response) => {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      const { server, cleanup } = createServer();
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized: (id) => sessions.set(id, transport) });
      t.after(() => {
        cleanup(transport.sessionId);
        return server.close();
      });
      await server.connect(transport);
    }
    await transport.handleRequest(request, response);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  t.after(() => listener.close().closeAllConnections());
  return { url: `http://127.0.0.1:${listener.address().port}/mcp` };
}

const create = async (client, args) =>
  (await client.request({ method: 'tools/call', params: { name, arguments: args } }, CreateTaskResultSchema, { task: {} })).task;

describe('tasks', { concurrency: true }, () => {
  it('runs a task for a plain call, and relays, refuses, cancels and lists others', async (t) => {
    const { client } = await configure(t, referenceServers('').everything)('stdio', 'snake');
    const call = { name, arguments: { topic: 'python', ambiguous: true } };
    const streamed = (params) => takeResult(client.experimental.tasks.callToolStream(params));
    const progress = [];
    const [plain, task, refused, endless] = await Promise.all([
      client.callTool(call, undefined, { onprogress: (p) => progress.push(p.message) }),
      streamed(call),
      create(client, { subject: 'python' }),
      create(client, { topic: 'tea' }).then(({ taskId }) => client.experimental.tasks.cancelTask(taskId)),
    ]);
    assert.match(plain.content[0].text, /Research Report: python \(snake\)/);
    assert(progress.some((message) => message.endsWith('...')), `progress was ${progress}`);
    assert.match(task.content[0].text, /Research Report: python \(snake\)/);
    assert.match((await client.experimental.tasks.getTaskResult(refused.taskId, CallToolResultSchema)).content[0].text, /^Not executed/);
    assert.equal(endless.status, 'cancelled');
    const { tasks } = await client.experimental.tasks.listTasks();
    assert.deepEqual(tasks.map((listed) => listed.status).sort(), ['cancelled', 'completed', 'failed']);
  });

  it('finishes a task after a restart of the gateway', async (t) => {
    const start = configure(t, await everythingOnHTTP(t));
    const first = await start('http', 'snake');
    const { taskId } = await create(first.client, { topic: 'python', ambiguous: true });
    await first.close();
    const { client } = await start('http', 'comedy');
    const result = await client.experimental.tasks.getTaskResult(taskId, CallToolResultSchema);
    assert.match(result.content[0].text, /Research Report: python \(comedy\)/);
  });
});
