// A teammate's client, from the entry that `connect --url` prints.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import readline from 'node:readline';
import { it } from 'node:test';
import { claudeCode, codex, geminiCLI, opencode } from './clients.mjs';
import { Scratch } from './harness.mjs';

// serve starts a gateway over HTTP until the test ends, and returns its URL.
async function serve(t, scratch) {
  const gateway = spawn(process.env.GATEWAY_BINARY, ['serve', '--config', scratch.config, '--listen', '127.0.0.1:0', '--log-format', 'json'],
    { env: { PATH: process.env.PATH, HOME: scratch.home }, stdio: ['ignore', 'ignore', 'pipe'] });
  const stop = async () => gateway.kill() && once(gateway, 'exit');
  t.after(stop);
  for await (const line of readline.createInterface({ input: gateway.stderr })) {
    const { msg, url } = JSON.parse(line);
    if (msg !== 'listening') continue;
    gateway.stderr.resume();
    return { url, stop };
  }
  assert.fail('the gateway did not start');
}

for (const client of [claudeCode, codex, geminiCLI, opencode]) {
  it(`${client.title} reaches a shared gateway with the token in its variable`, async (t) => {
    const scratch = new Scratch(t);
    scratch.configure({ upstreams: { rooms: scratch.rooms() } });
    const token = (await scratch.mcpgate('token', 'create', 'ada')).trim();
    const { url, stop } = await serve(t, scratch);
    const withToken = {
      ...client,
      start(options) {
        const started = client.start(options);
        return { ...started, env: { ...started.env, MCPGATE_TOKEN: token } };
      },
    };
    const { results } = await scratch.throughGateway(withToken, [{ name: 'book', args: { room: 'A1', seats: 4 } }], '--url', url);
    assert.match(results[0], /Booked A1/);
    await stop();
    assert.match(await scratch.mcpgate('stats', '--by', 'caller'), /^ada +1 /m);
    assert.match(await scratch.mcpgate('stats', '--by', 'upstream'), /^rooms +1 /m);
  });
}
