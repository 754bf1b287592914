import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after, before, describe, it } from 'node:test';
import { direct, referenceServers, through } from './connect.mjs';

const NOTE = 'Lunch on Monday.\nBring a coat.\n';

for (const [transport, connect] of Object.entries(through)) {
  describe(`over ${transport}`, () => {
    const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-interop-')));
    const upstreams = referenceServers(folder);
    const bare = {};
    let gateway;

    const call = (name, args) => gateway.client.callTool({ name, arguments: args });
    const newNote = (name) => {
      const file = path.join(folder, name);
      fs.writeFileSync(file, NOTE);
      return file;
    };
    const edit = (file, more) => ({ path: file, edits: [{ oldText: 'Monday', newText: 'Friday' }], ...more });

    before(async () => {
      const config = path.join(folder, 'mcpgate.json');
      fs.writeFileSync(config, JSON.stringify({ state_dir: 'state', list_wait: '50s', upstreams }));
      gateway = await connect(config);
      for (const [name, server] of Object.entries(upstreams)) bare[name] = await direct(server);
    });

    after(async () => {
      await Promise.all([gateway, ...Object.values(bare)].map((connection) => connection?.close()));
      fs.rmSync(folder, { recursive: true });
    });

    it('lists every tool closed, and otherwise as its server does', async () => {
      const { tools } = await gateway.client.listTools();
      for (const [upstream, { client }] of Object.entries(bare)) {
        const originals = (await client.listTools()).tools;
        assert.notEqual(originals.length, 0);
        for (const original of originals) {
          const listed = tools.find((tool) => tool.name === `${upstream}__${original.name}`);
          assert(listed, `${original.name} is not listed`);
          assert.equal(listed.inputSchema.additionalProperties, false);
          assert.deepEqual(listed._meta['mcpgate/origin'], { upstream, tool: original.name });
          if (original.outputSchema?.$schema?.includes('draft-07')) delete original.outputSchema.$schema;
          for (const key of ['title', 'description', 'annotations', 'outputSchema']) assert.deepEqual(listed[key], original[key]);
        }
      }
    });

    it('stops edit_file with dry_run, which the bare server takes for a real edit', async () => {
      const file = newNote('guarded.txt');
      const result = await call('files__edit_file', edit(file, { dry_run: true }));
      assert.equal(result.isError, true);
      assert.match(result.content[0].text, /^Not executed.*did you mean .dryRun./is);
      assert.deepEqual(result._meta['mcpgate/rejection'].violations.map((violation) => violation.path), ['/dry_run']);
      assert.equal(fs.readFileSync(file, 'utf8'), NOTE);

      await bare.files.client.callTool({ name: 'edit_file', arguments: edit(file, { dry_run: true }) });
      assert.match(fs.readFileSync(file, 'utf8'), /Friday/);
    });

    it('previews with dryRun true, and edits with dryRun null', async () => {
      const file = newNote('edited.txt');
      const preview = await call('files__edit_file', edit(file, { dryRun: true }));
      assert.match(preview.content[0].text, /\+Lunch on Friday/);
      assert.equal(fs.readFileSync(file, 'utf8'), NOTE);

      await call('files__edit_file', edit(file, { dryRun: null }));
      assert.match(fs.readFileSync(file, 'utf8'), /Friday/);
    });

    it('reads with head null, which the bare server refuses', async () => {
      const args = { path: newNote('read.txt'), head: null, tail: null };
      assert.deepEqual((await call('files__read_text_file', args)).structuredContent, { content: NOTE });
      assert.equal((await bare.files.client.callTool({ name: 'read_text_file', arguments: args })).isError, true);
    });

    it('stores and reads back a graph, and stores nothing from a call with a nested stray key', async () => {
      const ada = { name: 'Ada', entityType: 'person', observations: ['likes engines'] };
      await call('memory__create_entities', { entities: [ada] });
      const stray = await call('memory__create_entities', { entities: [{ ...ada, name: 'Bob', age: 3 }] });
      assert.equal(stray._meta['mcpgate/rejection'].violations[0].path, '/entities/0/age');
      assert.deepEqual((await call('memory__read_graph', {})).structuredContent.entities, [ada]);
    });

    it('passes text, image and structured results unchanged', async () => {
      for (const [name, args] of [
        ['get-sum', { a: 2, b: 0.5 }],
        ['get-tiny-image', {}],
        ['get-structured-content', { location: 'Chicago' }],
      ]) {
        const result = await call(`everything__${name}`, args);
        assert(!result.isError, name);
        assert.deepEqual(result, await bare.everything.client.callTool({ name, arguments: args }));
      }
    });
  });
}
