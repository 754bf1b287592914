import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { it } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { startModel } from './model.mjs';

const binary = process.env.GATEWAY_BINARY;
assert(binary && Object.keys(os.networkInterfaces()).join() === 'lo', 'start this with ./run, which cuts the clients off from the network');

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const intended = { room: 'A1', seats: 4, labels: { team: 'north' } };

function write(file, text) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

// runClient has the model make a bad call and then a good one, from a client that
// start() sets up in a scratch home. It returns the tool as the model saw it.
async function runClient(t, good, start) {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-client-'));
  const model = await startModel([{ ...good, dry_run: true }, good]);
  t.after(() => {
    model.close();
    fs.rmSync(home, { recursive: true, maxRetries: 5 });
  });
  const [config, arrived] = [path.join(home, 'mcpgate.json'), path.join(home, 'arrived.jsonl')];
  const rooms = { command: process.execPath, args: [here('upstream.mjs'), arrived] };
  write(config, JSON.stringify({ state_dir: 'state', list_wait: '100s', upstreams: { rooms } }));

  const { args, env } = start({ home, url: model.url, serve: ['serve', '--stdio', '--config', config] });
  const client = promisify(execFile)(process.execPath, args, {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, DO_NOT_TRACK: '1', ...env },
    timeout: 240_000,
  });
  client.child.stdin.end();
  const { stderr } = await client;

  const { tool, results } = model.seen;
  assert.equal(results.length, 2, stderr);
  assert.match(results[0], /Not executed.*did you mean `dryRun`/);
  assert.match(results[1], /Booked A1/);
  assert.deepEqual(fs.readFileSync(arrived, 'utf8').trim().split('\n').map(JSON.parse), [intended]);
  return tool;
}

it('Codex, which drops bounds and patterns, shows them in words', async (t) => {
  const tool = await runClient(t, intended, ({ home, url, serve }) => {
    write(path.join(home, '.codex', 'config.toml'), `
      model = "mock"
      model_provider = "mock"
      check_for_update_on_startup = false
      analytics.enabled = false
      feedback.enabled = false
      otel = {exporter = "none", trace_exporter = "none", metrics_exporter = "none"}
      features = {plugins = false, apps = false}
      model_providers.mock = {name = "mock", base_url = "${url}/v1", wire_api = "responses"}

      [mcp_servers.gate]
      command = ${JSON.stringify(binary)}
      args = ${JSON.stringify(serve)}
      required = true
      startup_timeout_sec = 120
      default_tools_approval_mode = "approve"
    `);
    return { args: [here('node_modules/@openai/codex/bin/codex.js'), 'exec', '--skip-git-repo-check', 'Book a room.'] };
  });
  const { room, seats } = tool.parameters.properties;
  assert.equal(seats.maximum, undefined, 'Codex now keeps bounds, so its row can stop restating them');
  assert.match(seats.description, /37/);
  assert(room.description.includes('^[A-Z][0-9]+$'));
});

it('Gemini CLI, which adds a key and checks calls itself, leaves them to the gateway', async (t) => {
  const tool = await runClient(t, { ...intended, wait_for_previous: true }, ({ home, url, serve }) => {
    write(path.join(home, '.gemini', 'settings.json'), JSON.stringify({
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      security: { auth: { selectedType: 'gemini-api-key' }, folderTrust: { enabled: false } },
      mcpServers: { gate: { command: binary, args: serve, trust: true } },
    }));
    return {
      args: [here('node_modules/@google/gemini-cli/bundle/gemini.js'), '--model', 'gemini-2.5-flash', '--prompt', 'Book a room.'],
      env: { GEMINI_API_KEY: 'mock', GOOGLE_GEMINI_BASE_URL: url },
    };
  });
  assert(tool.parameters.properties.wait_for_previous);
  assert.equal(tool.parameters.additionalProperties, undefined);
  assert.equal(tool.parameters.properties.day.format, undefined);
});

it('@openai/agents sets strict on a tool with a map and optional fields', async (t) => {
  const good = { ...intended, labels: [{ key: 'team', value: 'north' }], day: null, dryRun: null };
  const tool = await runClient(t, good, ({ url, serve }) => ({
    args: [here('agents.mjs'), `${url}/v1`, binary, ...serve, '--model', 'gpt-5'],
    env: { OPENAI_AGENTS_DISABLE_TRACING: '1' },
  }));
  assert.equal(tool.strict, true);
  assert.deepEqual(tool.parameters.required, Object.keys(good));
});

it('@ai-sdk/mcp, which sets no strict, gets the exact contract', async (t) => {
  const tool = await runClient(t, intended, ({ url, serve }) => ({ args: [here('aisdk.mjs'), `${url}/v1`, binary, ...serve] }));
  assert.notEqual(tool.strict, true);
  assert.deepEqual(tool.parameters.required, ['room', 'seats']);
  assert.equal(tool.parameters.properties.labels.type, 'object');
});
