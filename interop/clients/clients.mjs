// How to start each client against the mock model, with telemetry and updates off.
//
// `connect` is the client's name for `mcpgate connect`, and `entry` writes what that
// would print, for any other server. `start` is given such an entry, writes the
// client's files, and returns its command line and variables.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

export const here = (name) => fileURLToPath(new URL(name, import.meta.url));

export function write(file, text) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

const prompt = 'Book a room.';
const node = process.execPath;
const mcpServers = ({ command, args }) => JSON.stringify({ mcpServers: { gate: { command, args } } });

export const claudeCode = {
  title: 'Claude Code',
  connect: 'claude-code',
  entry: mcpServers,
  start({ project, url, entry }) {
    write(path.join(project, '.mcp.json'), entry);
    return {
      command: here(`node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`),
      args: ['--print', prompt, '--mcp-config', '.mcp.json', '--strict-mcp-config', '--allowedTools', 'mcp__gate'],
      env: {
        ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: 'mock',
        ENABLE_TOOL_SEARCH: 'false', // or the model would have to search for each tool first
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1', DISABLE_TELEMETRY: '1', DISABLE_ERROR_REPORTING: '1', DISABLE_AUTOUPDATER: '1',
      },
    };
  },
};

export const opencode = {
  title: 'opencode',
  connect: 'opencode',
  entry: ({ command, args }) => JSON.stringify({ mcp: { gate: { type: 'local', command: [command, ...args], timeout: 30_000 } } }),
  start({ project, url, entry }) {
    write(path.join(project, 'opencode.json'), JSON.stringify({
      ...JSON.parse(entry),
      autoupdate: false,
      share: 'disabled',
      snapshot: false,
      model: 'mock/mock',
      enabled_providers: ['mock'],
      provider: { mock: { npm: '@ai-sdk/openai-compatible', options: { baseURL: `${url}/v1`, apiKey: 'mock' }, models: { mock: {} } } },
    }));
    return {
      command: here(`node_modules/opencode-linux-${process.arch}/bin/opencode`),
      args: ['run', '--pure', '--title', 'test', prompt],
      env: { OPENCODE_DISABLE_AUTOUPDATE: '1', OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_DEFAULT_PLUGINS: '1', OPENCODE_DISABLE_LSP_DOWNLOAD: '1' },
    };
  },
};

export const codex = {
  title: 'Codex',
  connect: 'codex',
  entry: ({ command, args }) => `[mcp_servers.gate]\ncommand = ${JSON.stringify(command)}\nargs = ${JSON.stringify(args)}\nrequired = true\n`,
  start({ home, url, entry }) {
    write(path.join(home, '.codex', 'config.toml'), `
      model = "mock"
      model_provider = "mock"
      check_for_update_on_startup = false
      analytics.enabled = false
      feedback.enabled = false
      otel = {exporter = "none", trace_exporter = "none", metrics_exporter = "none"}
      features = {plugins = false, apps = false}
      model_providers.mock = {name = "mock", base_url = "${url}/v1", wire_api = "responses"}

      ${entry}
      default_tools_approval_mode = "approve"
    `);
    return { command: node, args: [here('node_modules/@openai/codex/bin/codex.js'), 'exec', '--skip-git-repo-check', prompt] };
  },
};

export const geminiCLI = {
  title: 'Gemini CLI',
  connect: 'gemini',
  entry: mcpServers,
  start({ home, url, entry }) {
    write(path.join(home, '.gemini', 'settings.json'), JSON.stringify({
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      security: { auth: { selectedType: 'gemini-api-key' }, folderTrust: { enabled: false } },
      mcpServers: { gate: { ...JSON.parse(entry).mcpServers.gate, trust: true } },
    }));
    return {
      command: node,
      args: [here('node_modules/@google/gemini-cli/bundle/gemini.js'), '--model', 'gemini-2.5-flash', '--prompt', prompt],
      env: { GEMINI_API_KEY: 'mock', GOOGLE_GEMINI_BASE_URL: url },
    };
  },
};

// A library has no file of its own, and takes the command line of any plain entry.
const library = (title, script, env) => ({
  title,
  connect: 'cursor',
  entry: mcpServers,
  start({ url, entry }) {
    const { command, args } = JSON.parse(entry).mcpServers.gate;
    return { command: node, args: [here(script), `${url}/v1`, command, ...args], env };
  },
});

export const openAIAgents = library('@openai/agents', 'agents.mjs', { OPENAI_AGENTS_DISABLE_TRACING: '1' });
export const aiSDK = library('@ai-sdk/mcp', 'aisdk.mjs');
