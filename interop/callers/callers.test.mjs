// Callers who act as themselves, with the official client and two authorization servers.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { startOAuthServer } from '../oauth-server.mjs';
import { startOIDCServer } from './oidc-server.mjs';

async function freeOrigin() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `http://127.0.0.1:${port}`;
}

// project writes a configuration for a gateway at origin, and returns ways to run mcpgate on it.
function project(t, origin, config) {
  const cwd = fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-'));
  fs.writeFileSync(path.join(cwd, 'mcpgate.json'), JSON.stringify({ public_url: `${origin}/mcp`, state_dir: 'state', log_level: 'debug', ...config }));
  const children = [];
  let printed = '';
  t.after(async () => {
    await Promise.all(children.map(({ child, exit }) => (child.kill(), exit)));
    fs.rmSync(cwd, { recursive: true });
  });
  // start returns the first match of a pattern in what the command prints.
  function start(pattern, ...args) {
    const child = spawn(process.env.GATEWAY_BINARY, args, { cwd, env: { MCPGATE_LOGIN_KEY: 'only for this test, and long enough' } });
    const exit = once(child, 'close');
    children.push({ child, exit });
    let output = '';
    return new Promise((resolve, reject) => {
      child.stderr.on('data', (chunk) => {
        [output, printed] = [output + chunk, printed + chunk];
        if (pattern.test(output)) resolve({ found: pattern.exec(output)[1], exit });
      });
      exit.then(() => reject(new Error(output)));
    });
  }
  return {
    start,
    run: async (args, env = {}) => (await promisify(execFile)(process.env.GATEWAY_BINARY, args, { cwd, env })).stdout.trim(),
    replicas: () => Promise.all([new URL(origin).host, '127.0.0.1:0'].map(async (at) => (await start(/listening url=(\S+)\s/, 'serve', '--listen', at)).found)),
    wantNone: (secrets) => secrets.forEach((secret) => assert(!printed.includes(secret), 'a token is in the log')),
  };
}

// browser returns a person's way to open an address. It sends every form that it meets, and returns the last page.
function browser(name, token = '') {
  const cookies = new Map();
  return async function open(address, form) {
    const headers = { 'user-agent': name, cookie: [...cookies.values()].join('; ') };
    const response = await fetch(address, { redirect: 'manual', headers, ...(form && { method: 'POST', body: new URLSearchParams(form) }) });
    for (const [cookie] of response.headers.getSetCookie().map((line) => line.split(';'))) cookies.set(cookie.split('=')[0], cookie);
    const [page, next] = [await response.text(), response.headers.get('location')];
    if (next) return open(new URL(next, address));
    if (!page.includes('<form')) return page;
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    return open(address, prompt ? { prompt, login: name, password: 'any' } : token ? { token } : { issuer: 'yes' });
  };
}

// connect returns a way to call a tool. With a browser, the client takes URL elicitations.
async function connect(t, url, headers, open) {
  const client = new Client({ name: 'interop', version: '1' }, { capabilities: open ? { elicitation: { url: {} } } : {} });
  if (open) {
    client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
      open(params.url);
      return { action: 'accept' };
    });
  }
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  t.after(() => client.close());
  return async (name) => (await client.callTool({ name, arguments: {} })).content[0].text;
}

const bearer = (token) => ({ Authorization: `Bearer ${token}` });
const linkIn = (text) => /Not executed[^]*open (http\S+)/.exec(text)?.[1] ?? assert.fail(text);

test("callers with tokens sign in at the SDK's authorization server", async (t) => {
  const { url, provider } = await startOAuthServer(t);
  // Each login gets its person's name as a scope, which the tool reports.
  const authorize = provider.authorize.bind(provider);
  provider.authorize = (client, params, response) => authorize(client, { ...params, scopes: [...params.scopes, response.req.headers['user-agent']] }, response);
  const origin = await freeOrigin();
  const gateway = project(t, origin, { upstreams: { tickets: { url, oauth: { per_caller: true } } } });

  await assert.rejects(gateway.run(['approve', '--yes']), { stdout: /mcpgate login tickets[^]*list_headers/ });
  const login = await gateway.start(/\n {2}(http\S+)\n/, 'login', 'tickets', '--no-browser');
  await browser('operator')(login.found);
  await login.exit;
  await gateway.run(['approve', '--yes']);
  const [alice, bob] = await Promise.all(['alice', 'bob'].map((name) => gateway.run(['token', 'create', name])));
  const replicas = await gateway.replicas();

  const asAlice = await connect(t, replicas[1], bearer(alice), browser('alice', alice));
  assert.equal(await asAlice('tickets__scopes'), 'tickets alice');
  const asBob = await Promise.all(replicas.map((replica) => connect(t, replica, bearer(bob))));
  const link = linkIn(await asBob[1]('tickets__scopes'));
  assert.match(await browser('alice', alice)(link), /made for someone else/);
  assert.match(await browser('bob', bob)(link), /Signed in to tickets/);

  provider.accessTokens.clear();
  const answers = await Promise.all(asBob.flatMap((call) => Array.from({ length: 10 }, () => call('tickets__scopes'))));
  assert.deepEqual([new Set(answers), provider.refreshes], [new Set(['tickets bob']), 1]);

  const signedIn = async () => JSON.parse(await gateway.run(['logins', 'list', '--json'])).logins.map(({ caller, upstream }) => `${caller} ${upstream}`);
  assert.deepEqual(await signedIn(), ['alice tickets', 'bob tickets']);
  assert.match(await gateway.run(['logins', 'list']), /^CALLER +UPSTREAM +SIGNED IN\nalice +tickets +20/);
  await assert.rejects(gateway.run(['logins', 'revoke', 'bob', 'other']), /no such login/);
  await gateway.run(['logins', 'revoke', 'bob']);
  linkIn(await asBob[0]('tickets__scopes'));
  await gateway.run(['token', 'revoke', 'alice']);
  assert.deepEqual(await signedIn(), []);
  gateway.wantNone([alice, bob, ...provider.issued]);
});

test('callers with JWTs from oidc-provider act as themselves in all three ways', async (t) => {
  const origin = await freeOrigin();
  const server = await startOIDCServer(t, origin);
  const application = { client_id: 'gateway', client_secret: 'the secret' };
  const upstream = { url: server.url, list_headers: bearer('${MY_KEY}') };
  const gateway = project(t, origin, {
    oidc: { issuer: server.issuer, scopes: ['mcp'], ...application },
    upstreams: {
      header: { ...upstream, headers: bearer('${header:X-Tickets-Token}') },
      exchange: { ...upstream, oauth: { grant: 'token_exchange', ...application } },
      login: { ...upstream, oauth: { per_caller: true } },
    },
  });
  await gateway.run(['approve', '--yes'], { MY_KEY: await server.keyFor('operator') });
  const replicas = await gateway.replicas();

  const people = [];
  for (const name of ['alice', 'bob']) {
    const [jwt, key] = [await server.jwtFor(name), await server.keyFor(name)];
    const calls = await Promise.all(replicas.map((replica) => connect(t, replica, { ...bearer(jwt), 'X-Tickets-Token': key })));
    const link = linkIn(await calls[1]('login__whoami'));
    assert.match(await browser('mallory')(link), /made for someone else/);
    assert.match(await browser(name)(link), /Signed in to login/);
    people.push({ name, calls, secrets: [jwt, key] });
  }
  for (const round of [0, 1, 2]) {
    const tools = ['header', 'exchange', 'login', 'login', 'login'].map((way) => `${way}__whoami`);
    await Promise.all(people.flatMap(({ name, calls }) => calls.flatMap((call) => tools.map(async (tool) => assert.equal(await call(tool), name)))));
    assert.deepEqual([server.count('refresh_token'), server.count('token-exchange')], [2 * round, 4 * (round + 1)]);
    server.expireTokens();
  }

  assert.match(await browser('bob')(`${origin}/logout/login`), /Signed out of login/);
  linkIn(await people[1].calls[1]('login__whoami'));
  assert.equal(await people[0].calls[1]('login__whoami'), 'alice');
  gateway.wantNone([...server.issued, ...people.flatMap(({ secrets }) => secrets)]);
});
