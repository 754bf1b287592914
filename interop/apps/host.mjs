// A host of MCP Apps, which runs in the browser. It shows the first app at each
// route, and reports what the app then displays.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { AppBridge, PostMessageTransport, RESOURCE_MIME_TYPE, getToolUiResourceUri } from '@modelcontextprotocol/ext-apps/app-bridge';

const extension = 'io.modelcontextprotocol/ui';

// The frame has an origin of its own, so a script inside it has to read the page.
function observe(port) {
  const text = (id) => document.getElementById(id).textContent;
  setInterval(() => {
    if (/^(Error|\d+:\d+:\d+)$/.test(text('status-text'))) {
      port.postMessage({ status: text('status-text'), hostname: text('info-hostname'), memory: text('memory-percent') });
    }
  }, 100);
}
const observer = `<script>{
  const { port1, port2 } = new MessageChannel();
  parent.postMessage('observer', '*', [port2]);
  (${observe})(port1);
}</script>`;

async function show(route) {
  const client = new Client({ name: 'host', version: '1' }, { capabilities: { extensions: { [extension]: { mimeTypes: [RESOURCE_MIME_TYPE] } } } });
  await client.connect(new StreamableHTTPClientTransport(new URL(route, location.href)));
  const { tools } = await client.listTools();
  const tool = tools.find(getToolUiResourceUri);
  const uri = getToolUiResourceUri(tool);
  const { contents } = await client.readResource({ uri });
  const result = await client.callTool({ name: tool.name, arguments: {} });

  const frame = document.createElement('iframe');
  frame.sandbox = 'allow-scripts';
  document.body.append(frame);
  const bridge = new AppBridge(client, { name: 'host', version: '1' }, { serverTools: {}, serverResources: {} });
  bridge.oninitialized = () => bridge.sendToolInput({ arguments: {} }).then(() => bridge.sendToolResult(result));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  const displayed = await new Promise((resolve) => {
    addEventListener('message', ({ data, source, ports }) => {
      if (data === 'observer' && source === frame.contentWindow) ports[0].onmessage = (report) => resolve(report.data);
    });
    frame.srcdoc = contents[0].text + observer;
  });
  frame.remove();
  const advertised = extension in (client.getServerCapabilities().extensions ?? {});
  await client.close();
  return { advertised, tool: tool.name, uri, ...displayed };
}

const reports = {};
for (const route of new URLSearchParams(location.search).getAll('route')) {
  reports[route] = await show(route).catch((error) => ({ error: String(error) }));
}
await fetch('/reports', { method: 'POST', body: JSON.stringify(reports) });
