// Confines the reference servers, and asks them for files and a listener that the test makes.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import { after, before, describe, it } from 'node:test';
import { referenceServers, through } from './connect.mjs';

describe('in a sandbox', { skip: process.platform !== 'linux' && 'needs Linux' }, () => {
  const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-interop-')));
  const at = (name) => path.join(home, name);
  const { files, everything } = referenceServers(home);
  const { memory } = referenceServers(at('project/notes'));
  const mcpgate = (...args) => {
    const options = { cwd: at('project'), env: { PATH: process.env.PATH, HOME: home }, encoding: 'utf8' };
    const { status, stdout, stderr } = spawnSync(process.env.GATEWAY_BINARY, args, options);
    return { status, text: stdout + stderr };
  };
  let requests = 0;
  const listener = http.createServer((_, response) => response.end(`request ${++requests}`));
  let gateway;

  const call = async (name, args) => {
    const { isError = false, content } = await gateway.client.callTool({ name, arguments: args });
    return { isError, text: JSON.stringify(content) };
  };
  const denied = async (name, args) => {
    const { isError, text } = await call(name, args);
    assert(isError, text);
    assert.match(text, /mcpgate's sandbox/);
  };

  before(async () => {
    for (const name of ['diary', 'project/docs/page', 'project/notes/note', 'project/mcpgate.lock']) {
      fs.mkdirSync(path.dirname(at(name)), { recursive: true });
      fs.writeFileSync(at(name), name.endsWith('.lock') ? '{"version": 1, "upstreams": {}}' : 'some text');
    }
    const upstreams = {
      // The server itself would allow the whole home, so each denial is the sandbox's.
      files: { ...files, sandbox: { read: ['./docs'], write: ['./notes'], network: false } },
      memory: { ...memory, sandbox: { write: ['./notes'] } },
      online: { ...everything, sandbox: true },
      offline: { ...everything, sandbox: { network: false } },
    };
    fs.writeFileSync(at('project/serve.json'), JSON.stringify({ state_dir: '../state', list_wait: '50s', profile: 'exact', upstreams }));
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    gateway = await through.stdio(at('project/serve.json'));
  });

  after(async () => {
    await gateway?.close();
    listener.close();
    fs.rmSync(home, { recursive: true });
  });

  it('the filesystem server has the files that are named, and no others', async () => {
    assert.match((await call('files__read_text_file', { path: at('project/docs/page') })).text, /some text/);
    await call('files__write_file', { path: at('project/notes/note'), content: 'new' });
    assert.equal(fs.readFileSync(at('project/notes/note'), 'utf8'), 'new');

    await denied('files__read_text_file', { path: at('diary') });
    await denied('files__list_directory', { path: at('state') });
    for (const name of ['project/docs/page', 'project/serve.json', 'project/mcpgate.lock']) {
      const text = fs.readFileSync(at(name), 'utf8');
      await denied('files__write_file', { path: at(name), content: '' });
      assert.equal(fs.readFileSync(at(name), 'utf8'), text);
    }
  });

  it('the memory server keeps its file', async () => {
    await call('memory__create_entities', { entities: [{ name: 'coat', entityType: 'thing', observations: [] }] });
    assert.match(fs.readFileSync(memory.env.MEMORY_FILE_PATH, 'utf8'), /coat/);
  });

  it('the everything server has a private home, and the network unless that is off', async () => {
    assert.match((await call('online__get-env', {})).text, /HOME[\\": ]+[^"]*\/state\/sandboxes\//);
    const args = { data: `http://127.0.0.1:${listener.address().port}/` };
    await denied('offline__gzip-file-as-resource', args);
    assert.equal(requests, 0);
    assert.equal((await call('online__gzip-file-as-resource', args)).isError, false);
    assert.equal(requests, 1);
  });

  it('add works the lists out, and tries them', () => {
    for (const args of [
      ['files', '--', files.command, files.args[0], 'notes', '.'],
      ['memory', '--env', `MEMORY_FILE_PATH=${at('project/docs/new.jsonl')}`, '--', memory.command, ...memory.args],
    ]) {
      const { status, text } = mcpgate('add', '--sandbox', '--yes', ...args);
      assert.equal(status, 0, text);
    }
    const written = fs.readFileSync(at('project/mcpgate.yaml'), 'utf8');
    assert.match(written, /sandbox: \{read: \[.*\.\], write: \[\.\/notes\], network: true\}/);
    assert.match(written, /cwd: \.\/\.mcpgate\/memory\n +sandbox: \{.*write: \[\.\/docs\], network: true\}/);
    const { status, text } = mcpgate('status');
    assert.equal(status, 0, text);
    assert.doesNotMatch(text, /Warning/);
  });

  it('a write that covers the configuration is refused, and a denial at the start is explained', () => {
    const upstreams = { wide: { ...files, sandbox: { write: ['.'] } }, nosy: { command: 'cat', args: [at('diary')], sandbox: true } };
    fs.writeFileSync(at('project/bad.json'), JSON.stringify({ upstreams }));
    const { status, text } = mcpgate('status', '--config', 'bad.json');
    assert.equal(status, 1);
    assert.match(text, /wide does not answer: .*covers bad\.json/);
    assert.match(text, /Permission denied\s+This server runs in mcpgate's sandbox/);
  });
});
