// Runs a client of clients.mjs against the mock model, in a scratch home.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { here, write } from './clients.mjs';
import { startModel } from './model.mjs';

const binary = process.env.GATEWAY_BINARY;
assert(binary && Object.keys(os.networkInterfaces()).join() === 'lo', 'start this with ./run, which cuts the clients off from the network');

// A Scratch is a home folder with a project in it, removed when the test ends.
export class Scratch {
  constructor(t) {
    this.home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-client-')));
    this.project = path.join(this.home, 'project');
    this.config = path.join(this.home, 'mcpgate.json');
    fs.mkdirSync(this.project);
    t.after(() => fs.rmSync(this.home, { recursive: true, maxRetries: 5 }));
  }

  // rooms returns the server of upstream.mjs, with those of its flags.
  rooms(...flags) {
    return { command: process.execPath, args: [here('upstream.mjs'), '--calls', path.join(this.home, 'calls.jsonl'), ...flags] };
  }

  // arrived returns the arguments of the calls that reached rooms().
  arrived() {
    return fs.readFileSync(path.join(this.home, 'calls.jsonl'), 'utf8').trim().split('\n').map(JSON.parse);
  }

  // configure writes the gateway's configuration.
  configure(settings) {
    write(this.config, JSON.stringify({ state_dir: 'state', list_wait: '100s', ...settings }));
  }

  // mcpgate runs a command on that configuration, and returns its output.
  async mcpgate(...args) {
    return (await this.#exec({ command: binary, args: [...args, '--config', this.config] })).stdout;
  }

  // throughGateway runs a client from the entry that `connect` prints with those
  // flags. It returns what the model saw; see startModel.
  async throughGateway(client, calls, ...flags) {
    return this.#converse(client, await this.mcpgate('connect', client.connect, ...flags), calls);
  }

  // directly is throughGateway with a server in the gateway's place.
  directly(client, calls, server) {
    return this.#converse(client, client.entry(server), calls);
  }

  async #converse(client, entry, calls) {
    const model = await startModel(calls);
    try {
      const { stdout, stderr } = await this.#exec(client.start({ home: this.home, project: this.project, url: model.url, entry }));
      assert.equal(model.seen.results.length, calls.length, `the model had ${model.seen.tools.map((tool) => tool.name)}\n${stdout}${stderr}`);
      return model.seen;
    } finally {
      model.close();
    }
  }

  // Nothing of the caller's environment but PATH is passed on, so that no real key is.
  #exec({ command, args, env }) {
    const running = promisify(execFile)(command, args, {
      cwd: this.project,
      env: { PATH: process.env.PATH, HOME: this.home, DO_NOT_TRACK: '1', ...env },
      timeout: 240_000,
    });
    running.child.stdin.end();
    return running;
  }
}
