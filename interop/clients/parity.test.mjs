// The same client and server, directly and through mcpgate. The model must see the
// same, but for the differences that docs/reference/compatibility.md gives a reason for.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { describe, it } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { claudeCode, codex, geminiCLI, here, opencode, write } from './clients.mjs';
import { Scratch } from './harness.mjs';

const manual = fs.readFileSync(here('../../docs/reference/compatibility.md'), 'utf8');

// The differences in a tool's definition that are allowed, by their name in the
// manual. Each is given the path to a value, and that value on either side.
const allowed = {
  'Closed objects': (at, direct, gated) => at.endsWith('/additionalProperties') && (gated === false || (direct === false && gated === undefined)),
  'No dialect': (at, _, gated) => at.endsWith('/$schema') && gated === undefined,
  'Rules in words': (at, direct, gated) => at.startsWith('/parameters') && at.endsWith('/description') && gated?.startsWith(direct ?? ''),
  'Hidden formats': (at, _, gated) => at.endsWith('/format') && gated === undefined,
};

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

function* differences(direct, gated, at = '') {
  if (isObject(direct) && isObject(gated)) {
    for (const key of Object.keys({ ...direct, ...gated })) yield* differences(direct[key], gated[key], `${at}/${key}`);
  } else if (!isDeepStrictEqual(direct, gated)) {
    yield [at, direct, gated];
  }
}

// both runs a conversation directly and through the gateway, with no prefix, and compares them.
async function both(scratch, client, calls, server) {
  scratch.configure({ upstreams: { only: { ...server, prefix: '' } } });
  await scratch.mcpgate('approve', '--yes');
  const direct = await scratch.directly(client, calls, server);
  const gated = await scratch.throughGateway(client, calls);

  const served = ({ tools }) => Object.fromEntries(tools.filter((tool) => `${tool.namespace}${tool.name}`.includes('_gate') || tool.name?.startsWith('gate_')).map((tool) => [tool.name, tool]));
  const [directTools, gatedTools] = [served(direct), served(gated)];
  assert.notDeepEqual(directTools, {});
  assert.deepEqual(Object.keys(gatedTools).sort(), Object.keys(directTools).sort());
  const unexplained = Object.keys(directTools).flatMap((name) => [...differences(directTools[name], gatedTools[name])]
    .filter((difference) => !Object.values(allowed).some((explains) => explains(...difference)))
    .map((difference) => `${name} ${JSON.stringify(difference)}`));
  assert.deepEqual(unexplained, []);

  const timeless = ({ results }) => results.map((result) => result.replace(/Wall time: [\d.]+/, ''));
  assert.deepEqual(timeless(gated), timeless(direct));
  return { direct, gated };
}

function filesystem(scratch) {
  const notes = path.join(scratch.home, 'notes');
  write(path.join(notes, 'a.txt'), 'outside the project\n');
  write(path.join(scratch.project, 'a.txt'), 'one\ntwo\n');
  return { command: process.execPath, args: [here('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'), notes] };
}

const listFolders = { name: 'list_allowed_directories', args: {} };

it('the manual gives the reason for each difference that is allowed', () => {
  for (const name of Object.keys(allowed)) assert(manual.includes(`| ${name} |`), name);
});

for (const client of [claudeCode, opencode, codex, geminiCLI]) {
  describe(client.title, () => {
    it('sees the same tools, instructions, results and errors', async (t) => {
      const scratch = new Scratch(t);
      const args = { room: 'A1', seats: 4, labels: { team: 'north' } };
      const calls = [{ name: 'book', args }, ...['measure', 'describe', 'cancel', 'unlock'].map((name) => ({ name, args: { room: 'A1' } }))];
      const { direct, gated } = await both(scratch, client, calls, scratch.rooms('--instructions', 'Knock first.'));
      assert.deepEqual(scratch.arrived(), [args, args]);
      assert.equal(gated.request.includes('Knock first.'), direct.request.includes('Knock first.'));
    });

    it('reaches the same folders of the filesystem server', async (t) => {
      const scratch = new Scratch(t);
      const read = (folder) => ({ name: 'read_text_file', args: { path: path.join(scratch.home, folder, 'a.txt'), head: 1 } });
      const { gated } = await both(scratch, client, [listFolders, read('project'), read('notes')], filesystem(scratch));
      assert.match(gated.results[0], client === codex ? /notes/ : /project/); // Codex has no roots.
    });
  });
}

describe('Claude Code, with several upstreams', () => {
  it('has all tools in its first turn while a pinned one is still starting', async (t) => {
    const scratch = new Scratch(t);
    const marker = path.join(scratch.home, 'hang');
    scratch.configure({ upstreams: { slow: scratch.rooms('--hang-if', marker), quick: scratch.rooms() } });
    await scratch.mcpgate('approve', '--yes');
    write(marker, '');
    const { tools } = await scratch.throughGateway(claudeCode, [{ name: 'quick__book', args: { room: 'A1', seats: 1 } }]);
    assert(tools.some((tool) => tool.name.endsWith('slow__book')));
  });

  it('is shown the start of the instructions of each', async (t) => {
    const scratch = new Scratch(t);
    const names = ['first', 'second', 'third'];
    scratch.configure({ upstreams: Object.fromEntries(names.map((name) => [name, scratch.rooms('--instructions', `Mind the ${name}. ${'🪑 '.repeat(2000)}`)])) });
    await scratch.mcpgate('approve', '--yes');
    const { request } = await scratch.throughGateway(claudeCode, []);
    for (const name of names) assert(request.includes(`Mind the ${name}.`), name);
    assert.equal(request.split('… (cut)').length - 1, names.length, 'Claude Code cut off the end, so its limit is now lower than its row says');
  });

  it('gives its roots to an isolated one, and not to one with roots: false', async (t) => {
    const scratch = new Scratch(t);
    scratch.configure({ upstreams: { own: { ...filesystem(scratch), isolation: 'session' }, kept: { ...filesystem(scratch), roots: false } } });
    await scratch.mcpgate('approve', '--yes');
    const { results } = await scratch.throughGateway(claudeCode, ['own', 'kept'].map((name) => ({ ...listFolders, name: `${name}__${listFolders.name}` })));
    assert.match(results[0], /project/);
    assert.match(results[1], /notes/);
  });
});
