// A tool loop of the AI SDK. Arguments: the model's URL, then a server's command line.
import { createMCPClient } from '@ai-sdk/mcp';
import { Experimental_StdioMCPTransport as Stdio } from '@ai-sdk/mcp/mcp-stdio';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { generateText, stepCountIs } from 'ai';

const [baseURL, command, ...args] = process.argv.slice(2);
const client = await createMCPClient({ transport: new Stdio({ command, args }) });
try {
  const model = createOpenAICompatible({ name: 'mock', baseURL })('mock');
  await generateText({ model, tools: await client.tools(), stopWhen: stepCountIs(5), prompt: 'Book a room.', telemetry: { isEnabled: false } });
} finally {
  await client.close();
}
