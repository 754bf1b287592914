// oidc-provider as the issuer of callers' JWTs and as an upstream's authorization
// server, with an MCP server that says who is calling.
import { createPublicKey, generateKeyPairSync, randomUUID, verify } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import Provider, { errors } from 'oidc-provider';

const exchange = 'urn:ietf:params:oauth:grant-type:token-exchange';

async function listen(t) {
  const server = http.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  return [server, `http://127.0.0.1:${server.address().port}`];
}

// startOIDCServer serves on loopback until the test ends. gateway is mcpgate's origin.
export async function startOIDCServer(t, gateway) {
  const [[issuerServer, issuer], [upstreamServer, origin]] = [await listen(t), await listen(t)];
  const [url, endpoint] = [`${origin}/mcp`, `${gateway}/mcp`];
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const resource = (audience) => ({ audience, scope: audience === url ? 'tickets' : 'mcp', accessTokenFormat: 'jwt' });
  const provider = new Provider(issuer, {
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    cookies: { keys: [randomUUID()] },
    scopes: ['openid', 'offline_access', 'tickets'],
    clients: [{ client_id: 'gateway', client_secret: 'the secret', grant_types: ['authorization_code', exchange], redirect_uris: [`${gateway}/login/callback`] }],
    features: { registration: { enabled: true }, resourceIndicators: { getResourceServerInfo: (_, audience) => resource(audience) } },
  });

  function claimsOf(jwt, audience) {
    const [header, payload, signature] = jwt.split('.');
    if (!signature || !verify('sha256', Buffer.from(`${header}.${payload}`), createPublicKey(privateKey), Buffer.from(signature, 'base64url'))) return undefined;
    const claims = JSON.parse(Buffer.from(payload, 'base64url'));
    return claims.aud === audience ? claims : undefined;
  }
  async function issue(accountId, audience) {
    const token = new provider.AccessToken({ accountId, client: await provider.Client.find('gateway'), scope: resource(audience).scope });
    token.resourceServer = new provider.ResourceServer(audience, resource(audience));
    return token.save();
  }

  // oidc-provider authenticates the client, and leaves this grant to whoever runs it.
  async function exchangeToken({ oidc: { params }, response }) {
    const subject = claimsOf(params.subject_token, endpoint);
    if (!subject || params.resource !== url) throw new errors.InvalidGrant();
    response.body = { access_token: await issue(subject.sub, url), issued_token_type: params.subject_token_type, token_type: 'Bearer', expires_in: 3600 };
  }
  provider.registerGrantType(exchange, exchangeToken, ['subject_token', 'subject_token_type', 'requested_token_type', 'resource', 'scope']);
  const [issued, refused, grants] = [[], new Set(), []];
  provider.on('grant.success', ({ body, oidc }) => {
    issued.push(...[body.access_token, body.refresh_token].filter(Boolean));
    grants.push(oidc.params.grant_type);
  });
  issuerServer.on('request', provider.callback());

  upstreamServer.on('request', async (request, response) => {
    if (request.url.startsWith('/.well-known/oauth-protected-resource')) {
      return response.end(JSON.stringify({ resource: url, authorization_servers: [issuer], scopes_supported: ['tickets'] }));
    }
    const token = request.headers.authorization?.replace('Bearer ', '') ?? '';
    const claims = !refused.has(token) && claimsOf(token, url);
    if (!claims || request.method !== 'POST') return response.writeHead(claims ? 405 : 401).end();
    const server = new McpServer({ name: 'tickets', version: '1' });
    server.registerTool('whoami', { description: 'Says who is calling.' }, () => ({ content: [{ type: 'text', text: claims.sub }] }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on('close', () => server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  return {
    issuer,
    url,
    issued,
    count: (grant) => grants.filter((type) => type.endsWith(grant)).length,
    jwtFor: (name) => issue(name, endpoint),
    keyFor: (name) => issue(name, url),
    expireTokens: () => issued.forEach((token) => refused.add(token)),
  };
}
