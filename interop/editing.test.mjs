import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { after, before, describe, it } from 'node:test';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { referenceServers, through } from './connect.mjs';

const patch = (...lines) => ({ input: ['*** Begin Patch', ...lines, '*** End Patch'].join('\n') });
const marked = (mark, text) => text.split('\n').map((line) => mark + line);

// How each shape replaces whole lines, and creates a file.
const shapes = {
  edit: {
    name: 'Edit',
    replace: (file, from, to) => ({ file_path: file, old_string: from, new_string: to }),
    create: (file, line) => ({ file_path: file, old_string: '', new_string: `${line}\n` }),
  },
  text_editor: {
    name: 'str_replace_based_edit_tool',
    replace: (file, from, to) => ({ command: 'str_replace', path: file, old_str: from, new_str: to }),
    create: (file, line) => ({ command: 'create', path: file, file_text: `${line}\n` }),
  },
  apply_patch: {
    name: 'apply_patch',
    replace: (file, from, to) => patch(`*** Update File: ${file}`, '@@', ...marked('-', from), ...marked('+', to)),
    create: (file, line) => patch(`*** Add File: ${file}`, `+${line}`),
  },
};

for (const [shape, { name, replace, create }] of Object.entries(shapes)) {
  describe(`the filesystem server as ${shape}`, () => {
    const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-editing-')));
    const folder = path.join(home, 'project');
    const inside = (file) => path.join(folder, file);
    const put = (file, content) => (fs.writeFileSync(inside(file), content), inside(file));
    const get = (file) => fs.readFileSync(inside(file), 'utf8');
    let gateway;

    const call = (args, _meta) => gateway.client.callTool({ name, arguments: args, _meta });
    const succeed = async (args, meta) => {
      const result = await call(args, meta);
      assert(!result.isError, result.content[0].text);
      return result;
    };
    const refused = async (args, rule) => {
      const result = await call(args);
      assert.match(result.content[0].text, /^Not executed/);
      assert.equal(result._meta['mcpgate/rejection'].violations[0].rule, rule);
      return result.content[0].text;
    };

    before(async () => {
      fs.mkdirSync(inside('vault'), { recursive: true });
      const config = path.join(home, 'mcpgate.json');
      const when = `args.path.startsWith(${JSON.stringify(inside('vault') + path.sep)})`;
      fs.writeFileSync(config, JSON.stringify({
        state_dir: 'state',
        list_wait: '50s',
        log_level: 'error',
        shape,
        upstreams: { files: { ...referenceServers(folder).files, editor: 'filesystem' } },
        policy: { rules: [{ name: 'vault', effect: 'deny', tools: ['write_file'], when }, { effect: 'allow' }] },
      }));
      gateway = await through.stdio(config);
    });

    after(async () => {
      await gateway?.close();
      fs.rmSync(home, { recursive: true });
    });

    it('is listed in place of the editing tools', async () => {
      const names = (await gateway.client.listTools()).tools.map((tool) => tool.name);
      assert.deepEqual(names.filter((listed) => !listed.startsWith('files__') || /write|edit/.test(listed)), [name]);
      assert(names.includes('files__read_text_file'));
    });

    it('leaves the same bytes as the other shapes', async () => {
      for (const [before, after] of [
        ['one\ntwo\nthree\nfour\n', 'one\n$& 2\n2.5\n3\nfour\n'],
        ['\uFEFFtwo\r\nthree\r\n\uFFFD \u{1F600}', '\uFEFF$& 2\r\n2.5\r\n3\r\n\uFFFD \u{1F600}'],
        ['one\ntwo\r\nthree', 'one\n$& 2\r\n2.5\r\n3'],
      ]) {
        const file = put('same.txt', before);
        await succeed(replace(file, 'two\nthree', '$& 2\n2.5\n3'));
        assert.deepEqual(fs.readFileSync(file), Buffer.from(after));
      }
    });

    it('leaves a file untouched by an edit that is ambiguous or matches nothing', async () => {
      const file = put('twice.txt', 'x\ny\nx\n');
      const { ino, mtimeMs } = fs.statSync(file);
      // A hunk takes its first match, so it is ambiguous only if its anchor is not found.
      const ambiguous = shape === 'apply_patch' ? patch(`*** Update File: ${file}`, '@@ gone', '-x', '+z') : replace(file, 'x', 'z');
      assert.match(await refused(ambiguous, 'several-matches'), /2 times, at lines 1 and 3/);
      await refused(replace(file, 'w', 'z'), 'no-match');
      assert.deepEqual([get('twice.txt'), fs.statSync(file).ino, fs.statSync(file).mtimeMs], ['x\ny\nx\n', ino, mtimeMs]);
    });

    it('refuses a file that the server decodes with loss', async () => {
      // The second has as many bytes as the U+FFFD that it is read as.
      for (const bytes of ['a\ncaf\xe9\n', 'a\n\xf0\x9f\x98\n']) {
        const file = put('latin.txt', Buffer.from(bytes, 'latin1'));
        await refused(replace(file, 'a', 'b'), 'not-utf8');
        assert.equal(fs.readFileSync(file, 'latin1'), bytes);
      }
    });

    it('creates a file, and its folders, from a relative path', async () => {
      await succeed(create('new/deep/file.txt', 'hello'));
      assert.equal(get('new/deep/file.txt'), 'hello\n');
      await refused(create(path.join(home, 'outside.txt'), 'hello'), 'unreadable');
    });

    it('holds to a policy that denies writing a path, however it is spelt', async () => {
      put('vault/key', 'old\n');
      for (const spelling of [inside('vault/key'), 'vault/key', './vault//key', `${folder}/new/../vault/key`]) {
        await refused(replace(spelling, 'old', 'new'), 'vault');
      }
      await refused(create('vault/inner/key', 'new'), 'vault');
      assert.deepEqual([fs.readdirSync(inside('vault')), get('vault/key')], [['key'], 'old\n']);
    });

    it('loses none of many edits made at once, some through a link', async () => {
      const numbers = [...Array(12).keys()];
      const file = put('busy.txt', numbers.map((n) => `<${n}>\n`).join(''));
      fs.symlinkSync(file, inside('busy.link'));
      await Promise.all(numbers.map((n) => succeed(replace(n % 2 ? file : 'busy.link', `<${n}>`, `[${n}]`))));
      assert.equal(get('busy.txt'), numbers.map((n) => `[${n}]\n`).join(''));
    });

    if (shape === 'text_editor') {
      it('views a file and a folder, and inserts', async () => {
        const file = put('view.txt', 'a\nc\n');
        await succeed({ command: 'insert', path: file, insert_line: 1, insert_text: 'b\n' });
        assert.equal((await succeed({ command: 'view', path: file, view_range: [2, -1] })).content[0].text, '     2\tb\n     3\tc\n');
        assert.match((await succeed({ command: 'view', path: folder })).content[0].text, /\[FILE\] view.txt/);
      });
    }
    if (shape !== 'apply_patch') return;

    it('writes nothing if any part of a patch is refused', async () => {
      put('first.txt', 'a\n');
      put('second.txt', 'b\n');
      const first = ['*** Update File: first.txt', '-a', '+A'];
      await refused(patch(...first, '*** Update File: second.txt', '-c'), 'no-match');
      await refused(patch(...first, '*** Delete File: second.txt'), 'unsupported-operation');
      await refused(patch(...first, '*** Add File: vault/new', '+x'), 'vault');
      await refused(patch(...first, '*** Update File: second.txt', '*** Move to: vault/new'), 'vault');
      await refused(patch(...first, '*** Update File: vault/key', '*** Move to: key'), 'vault');
      assert.deepEqual([get('first.txt'), get('second.txt'), fs.readdirSync(inside('vault'))], ['a\n', 'b\n', ['key']]);
    });

    it('moves a file with its mode, and takes one operation', async () => {
      fs.chmodSync(put('run.sh', 'a\n'), 0o755);
      await succeed(patch('*** Update File: run.sh', '*** Move to: bin/run', '-a', '+b'));
      await succeed({ operation: { type: 'update_file', path: 'bin/run', diff: '@@\n b\n+c\n' } });
      assert.deepEqual([get('bin/run'), fs.statSync(inside('bin/run')).mode & 0o777, fs.existsSync(inside('run.sh'))], ['b\nc\n', 0o755, false]);
    });

    it('says which files changed when a write fails midway', async () => {
      // The new file is in the way of the next one's folder.
      const result = await call(patch('*** Add File: block', '+1', '*** Add File: block/inner', '+2'));
      assert.equal(result.isError, true);
      assert.deepEqual(result._meta['mcpgate/edit'].steps, [
        { action: 'create', path: inside('block'), status: 'done' },
        { action: 'make_folder', path: inside('block'), status: 'failed' },
        { action: 'create', path: inside('block/inner'), status: 'skipped' },
      ]);
      assert.equal(get('block'), '1\n');
    });

    it('replays a keyed patch without making it twice', async () => {
      put('log.txt', 'start\n');
      const send = () => succeed(patch('*** Update File: log.txt', ' start', '+more'), { 'mcpgate/idempotency-key': 'once' });
      assert.deepEqual((await send()).content[0], (await send()).content[0]);
      assert.equal(get('log.txt'), 'start\nmore\n');
    });
  });
}

it('keeps what a person changes in a file while they are asked about its edit', async (t) => {
  const home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'mcpgate-editing-')));
  const [config, file] = [path.join(home, 'mcpgate.json'), path.join(home, 'note.txt')];
  fs.writeFileSync(file, 'old\n');
  fs.writeFileSync(config, JSON.stringify({
    state_dir: 'state',
    log_level: 'error',
    shape: 'apply_patch',
    upstreams: { files: { ...referenceServers(home).files, editor: 'filesystem' } },
    policy: { rules: [{ effect: 'ask', tools: ['write_file', 'list_allowed_directories'] }, { effect: 'allow' }] },
  }));
  const client = new Client({ name: 'interop', version: '1' }, { capabilities: { elicitation: {} } });
  const asked = [];
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    if (asked.push(/tool (\w+)/.exec(params.message)[1]) === 2) fs.appendFileSync(file, 'mine\n');
    return { action: 'accept', content: { allow: true } };
  });
  t.after(() => client.close().then(() => fs.rmSync(home, { recursive: true })));
  await client.connect(new StdioClientTransport({ command: process.env.GATEWAY_BINARY, args: ['serve', '--stdio', '--config', config] }));

  const result = await client.callTool({ name: 'apply_patch', arguments: shapes.apply_patch.replace('note.txt', 'old', 'new') });
  assert(!result.isError, result.content[0].text);
  assert.deepEqual(asked, ['list_allowed_directories', 'write_file', 'write_file']);
  assert.equal(fs.readFileSync(file, 'utf8'), 'new\nmine\n');
});
