// An issuer that rotates refresh tokens, with oidc-provider's own pages to sign in at. It
// serves the one resource in its argument, prints its address, and ends with its stdin.
import { createServer } from "node:http";
import Provider, { errors } from "oidc-provider";

const resource = process.argv[2];
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  clients: [{ client_id: "server", client_secret: process.env.SERVER_SECRET, grant_types: [], response_types: [], redirect_uris: [] }],
  scopes: ["openid", "offline_access"],
  rotateRefreshToken: true,
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo(_, asked) {
        if (asked !== resource) throw new errors.InvalidTarget();
        return { scope: "notes", audience: resource, accessTokenFormat: "opaque" };
      },
    },
  },
});
// The pages ask for a font from the internet.
provider.use(async (ctx, next) => {
  await next();
  ctx.set("Content-Security-Policy", "default-src 'unsafe-inline'");
});
server.on("request", provider.callback());
console.info = console.error;
console.log(issuer);
process.on("SIGTERM", () => process.exit());
process.stdin.on("end", () => process.exit()).resume();
