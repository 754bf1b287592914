// OAuth on both sides of mcpgate, with the official SDK at the other end.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { UnauthorizedError } from '@modelcontextprotocol/sdk/client/auth.js';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { referenceServers } from './connect.mjs';
import { startOAuthServer } from './oauth-server.mjs';

// project writes a configuration, and returns a way to run mcpgate on it.
function project(t, config) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-'));
  const file = path.join(folder, 'mcpgate.json');
  fs.writeFileSync(file, JSON.stringify({ listen: '127.0.0.1:0', state_dir: 'state', list_wait: '2m', log_level: 'debug', ...config(folder) }));
  const children = [];
  t.after(async () => {
    await Promise.all(children.map(({ child, exit }) => (child.kill(), exit)));
    fs.rmSync(folder, { recursive: true });
  });

  function run(...args) {
    const child = spawn(process.env.GATEWAY_BINARY, [...args, '--config', file], { env: { PATH: process.env.PATH } });
    const running = { child, output: '', exit: once(child, 'close').then(([code]) => code) };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (running.output += chunk));
    running.prints = (pattern) =>
      new Promise((resolve, reject) => {
        const look = () => pattern.test(running.output) && resolve(pattern.exec(running.output)[1]);
        child.stderr.on('data', look);
        running.exit.then(() => reject(new Error(`mcpgate never printed ${pattern}:\n${running.output}`)));
        look();
      });
    children.push(running);
    return running;
  }
  const serve = () => run('serve').prints(/listening url=(\S+)\s/);
  return { run, serve, file, printed: () => children.map(({ output }) => output).join('') };
}

async function connect(t, url, options) {
  const client = new Client({ name: 'interop', version: '1' });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), options));
  t.after(() => client.close());
  return client;
}

// visit stands in for a browser, and returns where the server sends it back to.
const visit = async (address) => (await fetch(address, { redirect: 'manual' })).headers.get('location');

test('the official client signs in to mcpgate', async (t) => {
  const { provider } = await startOAuthServer(t);
  const gateway = project(t, (folder) => ({
    oidc: { issuer: provider.issuer, audience: 'mcpgate', scopes: ['mcp'] },
    policy: { rules: [{ effect: 'allow', groups: ['dev'], tools: ['read_graph'] }] },
    upstreams: { memory: referenceServers(folder).memory },
  }));
  const url = await gateway.serve();

  // The client is told nothing but the endpoint.
  const kept = {};
  const authProvider = {
    redirectUrl: 'http://127.0.0.1/never-visited',
    clientMetadata: { client_name: 'interop', redirect_uris: ['http://127.0.0.1/never-visited'], token_endpoint_auth_method: 'none' },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => (kept.verifier = verifier),
    redirectToAuthorization: async (address) => (kept.answer = new URL(await visit(address))),
  };
  const first = new StreamableHTTPClientTransport(new URL(url), { authProvider });
  await assert.rejects(new Client({ name: 'interop', version: '1' }).connect(first), UnauthorizedError);
  await first.finishAuth(kept.answer.searchParams.get('code'));
  assert.deepEqual(provider.resources, [url]);

  const client = await connect(t, url, { authProvider });
  assert.deepEqual((await client.listTools()).tools.map(({ name }) => name), ['memory__read_graph']);

  // Its session survives a change of token.
  kept.tokens.access_token = 'spoilt';
  assert(!(await client.callTool({ name: 'memory__read_graph', arguments: {} })).isError);
  assert(provider.refreshes > 0);
  for (const secret of provider.issued) assert(!gateway.printed().includes(secret), 'a token is in the log');
});

test('mcpgate signs in to, and refreshes against, a server built with the SDK', async (t) => {
  const { url, provider } = await startOAuthServer(t);
  const gateway = project(t, () => ({ upstreams: { tickets: { url } } }));
  async function login(answer) {
    const command = gateway.run('login', 'tickets', '--no-browser');
    await answer(await command.prints(/\n {2}(http\S+)\n/), command.child.stdin);
    assert.equal(await command.exit, 0, command.output);
  }
  const call = async (client) => (await client.callTool({ name: 'tickets__scopes', arguments: {} })).content[0].text;

  const before = gateway.run('seal', 'tickets');
  assert.equal(await before.exit, 1);
  assert.match(before.output, /run `mcpgate login tickets --config /);

  await login((address) => fetch(address));
  const clients = await Promise.all([1, 2, 3].map(async () => connect(t, await gateway.serve())));
  const everyone = () => Promise.all(clients.flatMap((client) => Array.from({ length: 10 }, () => call(client))));
  assert.deepEqual(new Set(await everyone()), new Set(['tickets']));
  assert.equal(provider.refreshes, 0);

  for (const round of [1, 2]) {
    provider.accessTokens.clear();
    assert.deepEqual(new Set(await everyone()), new Set(['tickets']));
    assert.equal(provider.refreshes, round, 'thirty calls in three processes share a refresh');
  }

  provider.accessTokens.clear();
  provider.refreshTokens.clear();
  assert.match(await call(clients[0]), /the login has expired; run `mcpgate login tickets --config [^`]+`[^]*did not run/);
  const later = gateway.run('call', 'tickets__scopes'); // which never gets a connection
  assert.equal(await later.exit, 1);
  assert.match(later.output, /the login has expired; run `mcpgate login tickets/);

  // This time the browser is on another machine, and the gateways stay up.
  await login(async (address, stdin) => stdin.write(`${await visit(address)}\n`));
  assert.equal(await call(clients[0]), 'tickets');
  for (const secret of provider.issued) assert(!gateway.printed().includes(secret), 'a token is in the log');
});

test('add offers to sign in', async (t) => {
  const { url, provider } = await startOAuthServer(t);
  const gateway = project(t, () => ({ upstreams: {} }));
  async function add(lastAnswer) {
    const command = gateway.run('add', 'tickets', '--url', url);
    command.child.stdin.write('y\n');
    await fetch(await command.prints(/Sign in with OAuth\?[^]*\n {2}(http\S+)\n/));
    await command.prints(/(and pin it)/);
    command.child.stdin.write(lastAnswer);
    return command.exit;
  }
  const folder = path.dirname(gateway.file);
  const logins = () => fs.readdirSync(path.join(folder, 'state/logins')).filter((name) => name.endsWith('.json')).length;

  const script = gateway.run('add', 'tickets', '--url', url, '--yes');
  assert.equal(await script.exit, 1);
  assert.match(script.output, /pass --login/);

  assert.deepEqual([await add('n\n'), logins()], [1, 0]);
  assert.deepEqual([await add('y\n'), logins()], [0, 1]);
  assert.equal(await gateway.run('call', 'tickets__scopes').exit, 0);
  const written = fs.readFileSync(gateway.file, 'utf8') + fs.readFileSync(path.join(folder, 'mcpgate.lock'), 'utf8');
  for (const secret of provider.issued) assert(!written.includes(secret), 'a token is in the configuration or the lock');

  assert.equal(await gateway.run('logout', 'tickets').exit, 0);
  assert.equal(await gateway.run('call', 'tickets__scopes').exit, 1);
  const again = gateway.run('login', 'tickets');
  await fetch(await again.prints(/\n {2}(http\S+)\n/));
  assert.deepEqual([await again.exit, logins()], [0, 1]);
  assert.deepEqual([await gateway.run('remove', 'tickets').exit, logins()], [0, 0]);
});
