// An authorization server and a protected MCP server, both made of the official SDK's parts.
import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { InvalidGrantError, InvalidTokenError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { requireBearerAuth } from '@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js';
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from '@modelcontextprotocol/sdk/server/auth/router.js';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';

// A provider signs everyone in as alice, and takes each code and refresh token once.
class Provider {
  keys = generateKeyPairSync('rsa', { modulusLength: 2048 });
  clients = new Map();
  codes = new Map();
  accessTokens = new Map();
  refreshTokens = new Map();
  issued = []; // every token
  resources = []; // as each request for a token named them
  refreshes = 0;
  clientsStore = {
    getClient: (id) => this.clients.get(id),
    registerClient: (client) => this.clients.set(client.client_id, client).get(client.client_id),
  };

  constructor(issuer) {
    this.issuer = issuer;
  }

  async authorize(_client, params, response) {
    const code = randomUUID();
    this.codes.set(code, params);
    const back = new URL(params.redirectUri);
    back.search = new URLSearchParams({ code, iss: this.issuer, ...(params.state && { state: params.state }) });
    response.redirect(back.href);
  }

  async challengeForAuthorizationCode(_client, code) {
    return this.codes.get(code)?.codeChallenge;
  }

  async exchangeAuthorizationCode(client, code, _verifier, _redirect, resource) {
    return this.issue(client, take(this.codes, code).scopes, resource);
  }

  async exchangeRefreshToken(client, token, _scopes, resource) {
    this.refreshes++;
    return this.issue(client, take(this.refreshTokens, token), resource);
  }

  async verifyAccessToken(token) {
    if (!this.accessTokens.has(token)) throw new InvalidTokenError('unknown token');
    return this.accessTokens.get(token);
  }

  issue(client, scopes, resource) {
    const exp = Math.floor(Date.now() / 1000) + 3600;
    const claims = { iss: this.issuer, aud: 'mcpgate', sub: 'alice', groups: ['dev'], scope: scopes.join(' '), exp, jti: randomUUID() };
    const signed = [{ alg: 'RS256', typ: 'at+jwt' }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
    const token = `${signed}.${sign('sha256', Buffer.from(signed), this.keys.privateKey).toString('base64url')}`;
    const refresh = randomUUID();
    this.accessTokens.set(token, { token, clientId: client.client_id, scopes, expiresAt: exp, resource });
    this.refreshTokens.set(refresh, scopes);
    this.issued.push(token, refresh);
    this.resources.push(resource?.href);
    return { access_token: token, token_type: 'bearer', expires_in: 3600, refresh_token: refresh };
  }
}

function take(map, key) {
  const value = map.get(key);
  if (!map.delete(key)) throw new InvalidGrantError('unknown or spent');
  return value;
}

// startOAuthServer serves on loopback until the test ends.
export async function startOAuthServer(t) {
  const app = createMcpExpressApp();
  const http = app.listen(0, '127.0.0.1');
  await once(http, 'listening');
  t.after(() => http.close().closeAllConnections());
  const issuerUrl = new URL(`http://127.0.0.1:${http.address().port}`);
  const url = new URL('/mcp', issuerUrl);
  const provider = new Provider(issuerUrl.href);

  // The SDK's own metadata has no jwks_uri, so this is the OIDC document beside it.
  app.get('/.well-known/openid-configuration', (_, response) => response.json({ issuer: issuerUrl.href, jwks_uri: `${issuerUrl}keys` }));
  app.get('/keys', (_, response) => response.json({ keys: [provider.keys.publicKey.export({ format: 'jwk' })] }));
  app.use(mcpAuthRouter({ provider, issuerUrl, resourceServerUrl: url, scopesSupported: ['tickets'] }));

  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(url);
  app.use('/mcp', requireBearerAuth({ verifier: provider, requiredScopes: ['tickets'], resourceMetadataUrl, expectedResource: url }));
  app.post('/mcp', async (request, response) => {
    const server = new McpServer({ name: 'tickets', version: '1' });
    server.registerTool('scopes', { description: 'Lists the scopes of the login.' }, ({ authInfo }) => ({
      content: [{ type: 'text', text: authInfo.scopes.join(' ') }],
    }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on('close', () => server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response, request.body);
  });
  app.all('/mcp', (_, response) => response.sendStatus(405));
  return { url: url.href, provider };
}
