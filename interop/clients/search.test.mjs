// Tool search and toolsets, as a model behind a real client meets them.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { claudeCode, openAIAgents, opencode } from './clients.mjs';
import { Scratch } from './harness.mjs';
import { named } from './model.mjs';

const intended = { room: 'A1', seats: 4 };

// The second has strict mode on, under which the inner arguments are JSON text.
for (const [client, wrap] of [[opencode, (args) => args], [openAIAgents, JSON.stringify], [claudeCode, (args) => args]]) {
  it(`${client.title} finds a tool, and calls it through call_tool`, async (t) => {
    const scratch = new Scratch(t);
    scratch.configure({ tool_search: 'on', toolsets: { booking: ['rooms__book'] }, upstreams: { rooms: scratch.rooms() } });
    const { tools, results } = await scratch.throughGateway(client, [
      { name: 'search_tools', args: { query: 'booking a room', limit: 5 } },
      { name: 'call_tool', args: { name: 'rooms__measure', arguments: wrap({ room: 'A1' }) } },
      { name: 'call_tool', args: { name: 'rooms__book', arguments: wrap({ room: 'A1', seat: 4 }) } },
      { name: 'call_tool', args: { name: 'rooms__book', arguments: wrap(intended) } },
    ], '--toolset', 'booking');

    assert.equal(named(tools, 'book'), undefined);
    assert.match(named(tools, 'search_tools').description, /rooms: book/);
    assert.match(results[0], /rooms__book.*inputSchema/);
    assert.doesNotMatch(results[0], /measure/);
    assert.match(results[1], /No tool is named/);
    assert.match(results[2], /Not executed.*did you mean `seats`.*The input schema is/);
    assert.match(results[3], /Booked A1/);
    assert.deepEqual(scratch.arrived(), [intended]);
  });
}
