// Connects the official client to a server, directly or through a built mcpgate.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import readline from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const binary = process.env.GATEWAY_BINARY;
assert(binary, 'run this with `go test ./interop`, which builds mcpgate');

// The reference servers, as upstreams that keep their data in folder.
export function referenceServers(folder) {
  const server = (name, ...args) => ({
    command: process.execPath,
    args: [fileURLToPath(import.meta.resolve(`@modelcontextprotocol/server-${name}/dist/index.js`)), ...args],
  });
  return {
    files: server('filesystem', folder),
    memory: { ...server('memory'), env: { MEMORY_FILE_PATH: path.join(folder, 'memory.jsonl') } },
    everything: server('everything', 'stdio'),
  };
}

async function connect(transport, options, afterClose) {
  const client = new Client({ name: 'interop', version: '1' }, options);
  await client.connect(transport);
  return { client, close: () => client.close().then(afterClose) };
}

export const direct = (server) => connect(new StdioClientTransport({ ...server, stderr: 'ignore' }));

export const through = {
  stdio: (config, options) => connect(new StdioClientTransport({ command: binary, args: ['serve', '--stdio', '--config', config] }), options),

  async http(config, options) {
    const child = spawn(binary, ['serve', '--config', config, '--listen', '127.0.0.1:0'], { stdio: ['ignore', 'inherit', 'pipe'] });
    const exit = once(child, 'exit');
    const url = await new Promise((resolve, reject) => {
      exit.then(([code]) => reject(new Error(`mcpgate exited with ${code}`)), reject);
      readline.createInterface({ input: child.stderr }).on('line', (line) => {
        console.error(line);
        const match = /listening url=(\S+)/.exec(line);
        if (match) resolve(new URL(match[1]));
      });
    });
    const stop = async () => {
      child.kill();
      assert.deepEqual(await exit, [0, null]);
    };
    return connect(new StreamableHTTPClientTransport(url), options, stop).catch((error) => {
      child.kill();
      throw error;
    });
  },
};
