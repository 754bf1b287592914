// What each client does with a contract, and with a call that breaks it.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { aiSDK, claudeCode, codex, geminiCLI, openAIAgents, opencode } from './clients.mjs';
import { Scratch } from './harness.mjs';
import { named } from './model.mjs';

const intended = { room: 'A1', seats: 4, labels: { team: 'north' } };

// book has the model make a bad call and then a good one, from a client that was
// connected with `--model model`. It returns the tool as the model saw it.
async function book(t, client, good, { model = 'gpt-5', recordedAs = model } = {}) {
  const scratch = new Scratch(t);
  scratch.configure({ upstreams: { rooms: scratch.rooms() } });
  await scratch.mcpgate('approve', '--yes');
  const calls = [{ ...good, dry_run: true }, good].map((args) => ({ name: 'book', args }));
  const { tools, results } = await scratch.throughGateway(client, calls, '--model', model);

  assert.match(results[0], /Not executed.*did you mean `dryRun`/);
  assert.match(results[1], /Booked A1/);
  assert.deepEqual(scratch.arrived(), [intended]);
  const { rates } = JSON.parse(await scratch.mcpgate('stats', '--json'));
  assert.deepEqual(rates.map((rate) => rate.name), [recordedAs]);
  return named(tools, 'book');
}

it('Codex, which drops bounds and patterns, shows them in words', async (t) => {
  const tool = await book(t, codex, intended, { recordedAs: 'mock' }); // It names its model in each call.
  const { room, seats } = tool.parameters.properties;
  assert.equal(seats.maximum, undefined, 'Codex now keeps bounds, so its row can stop restating them');
  assert.match(seats.description, /37/);
  assert(room.description.includes('^[A-Z][0-9]+$'));
});

it('Gemini CLI, which adds a key and checks calls itself, leaves them to the gateway', async (t) => {
  const tool = await book(t, geminiCLI, { ...intended, wait_for_previous: true });
  assert(tool.parameters.properties.wait_for_previous);
  assert.equal(tool.parameters.additionalProperties, undefined);
  assert.equal(tool.parameters.properties.day.format, undefined);
});

it('@openai/agents sets strict on a tool with a map and optional fields', async (t) => {
  const good = { ...intended, labels: [{ key: 'team', value: 'north' }], day: null, dryRun: null };
  const tool = await book(t, openAIAgents, good);
  assert.equal(tool.strict, true);
  assert.deepEqual(tool.parameters.required, Object.keys(good));
});

for (const client of [aiSDK, claudeCode, opencode]) {
  it(`${client.title}, which sets no strict, gets the exact contract`, async (t) => {
    const tool = await book(t, client, intended);
    assert.notEqual(tool.strict, true);
    assert.deepEqual(tool.parameters.required, ['room', 'seats']);
    assert.equal(tool.parameters.properties.labels.type, 'object');
  });
}
