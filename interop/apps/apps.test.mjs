import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs/promises';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import readline from 'node:readline';
import { json } from 'node:stream/consumers';
import test from 'node:test';
import { build } from 'esbuild';

const binary = process.env.GATEWAY_BINARY;
assert(binary, 'run this with `go test ./interop/apps`, which builds mcpgate');

const monitor = { command: process.execPath, args: [path.resolve('node_modules/@modelcontextprotocol/server-system-monitor/dist/index.js'), '--stdio'] };

function start(t, command, args, options) {
  const child = spawn(command, args, options);
  const exit = once(child, 'exit');
  t.after(() => (child.kill(), exit));
  return { child, failure: exit.then(([code]) => new Error(`${command} exited with ${code}`)) };
}

// Starts a gateway, and returns its address.
async function serve(t, folder, name, upstreams) {
  const config = path.join(folder, `${name}.yaml`);
  await fs.writeFile(config, JSON.stringify({ state_dir: name, list_wait: '50s', upstreams }));
  const { child, failure } = start(t, binary, ['serve', '--config', config, '--listen', '127.0.0.1:0'], { stdio: ['ignore', 'ignore', 'pipe'] });
  return new Promise((resolve, reject) => {
    failure.then(reject);
    readline.createInterface({ input: child.stderr }).on('line', (line) => {
      console.error(line);
      const url = /listening url=(\S+)/.exec(line)?.[1];
      if (url) resolve(new URL(url));
    });
  });
}

// Opens the host in Chromium. The page's server passes /GATEWAY/... on to that gateway.
async function browse(t, folder, gateways, routes) {
  const { outputFiles } = await build({ entryPoints: ['host.mjs'], bundle: true, format: 'esm', write: false });
  const site = http.createServer((request, response) => {
    const [, first, rest] = /^\/([^/?]*)(.*)/.exec(request.url);
    if (first === 'reports') return json(request).then((reports) => (response.end(), site.emit('reports', reports)));
    if (first === 'host.mjs') return response.setHeader('content-type', 'text/javascript').end(outputFiles[0].contents);
    if (!gateways[first]) return response.setHeader('content-type', 'text/html').end('<!doctype html><body><script type="module" src="/host.mjs"></script>');
    const { host, origin, ...headers } = request.headers;
    const onward = http.request(new URL(rest, gateways[first]), { method: request.method, headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    response.on('close', () => onward.destroy());
    request.pipe(onward).on('error', () => response.destroy());
  });
  await once(site.listen(0, '127.0.0.1'), 'listening');
  t.after(() => site.close().closeAllConnections());
  const { failure } = start(t, 'chromium', [
    '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', `--user-data-dir=${path.join(folder, 'chromium')}`, '--remote-debugging-port=0',
    ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []), // It does not start as root otherwise.
    `http://127.0.0.1:${site.address().port}/?${new URLSearchParams(routes.map((route) => ['route', route]))}`,
  ], { stdio: 'ignore' });
  return new Promise((resolve, reject) => (site.on('reports', resolve), failure.then(reject)));
}

const folder = await fs.mkdtemp(path.join(os.tmpdir(), 'mcpgate-apps-'));
test.after(() => fs.rm(folder, { recursive: true, force: true, maxRetries: 10 }));

test('the system monitor polls its server through mcpgate', { timeout: 300_000 }, async (t) => {
  const [one, two] = await Promise.all([serve(t, folder, 'one', { monitor }), serve(t, folder, 'two', { a: monitor, b: monitor })]);
  const page = 'system-monitor/mcp-app.html';
  const cases = {
    '/one/mcp': { tool: 'monitor__get-system-info', uri: `ui://${page}`, polls: true },
    '/two/mcp': { tool: 'a__get-system-info', uri: `ui://mcpgate/a/${page}`, polls: false }, // The plain names clash.
    '/two/mcp/b': { tool: 'get-system-info', uri: `ui://${page}`, polls: true },
  };
  const reports = await browse(t, folder, { one, two }, Object.keys(cases));
  t.diagnostic(JSON.stringify(reports));
  for (const [route, { tool, uri, polls }] of Object.entries(cases)) {
    const { status, memory, ...rest } = reports[route];
    assert.deepEqual(rest, { advertised: true, tool, uri, hostname: os.hostname() }, route);
    assert.match(status, polls ? /^\d+:\d+:\d+$/ : /^Error$/, route);
    assert.equal(/^\d+%$/.test(memory), polls, route);
  }
});
