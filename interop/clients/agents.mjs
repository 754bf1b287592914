// An agent of @openai/agents. Arguments: the model's URL, then a server's command line.
import { Agent, MCPServerStdio, OpenAIProvider, Runner } from '@openai/agents';

const [baseURL, command, ...args] = process.argv.slice(2);
const server = new MCPServerStdio({ name: 'gate', command, args, clientSessionTimeoutSeconds: 120 });
await server.connect();
try {
  const agent = new Agent({ name: 'clerk', model: 'gpt-5', mcpServers: [server], mcpConfig: { convertSchemasToStrict: true } });
  const runner = new Runner({ modelProvider: new OpenAIProvider({ baseURL, apiKey: 'mock' }), tracingDisabled: true });
  await runner.run(agent, 'Book a room.');
} finally {
  await server.close();
}
