// A company's issuer, for the gateway at the address in its argument.
import { generateKeyPairSync } from "node:crypto";
import { serve } from "./provider.mjs";

const gateway = process.argv[2];
const groups = { ada: ["staff", "finance"], bob: ["finance"], eve: ["visitors"] };
await serve({
  clients: [
    { client_id: "dashboard", client_secret: process.env.CLIENT_SECRET, redirect_uris: [`${gateway}/signin/callback`] },
    { client_id: "agent", token_endpoint_auth_method: "none", redirect_uris: [`${gateway}/healthz`] },
  ],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  // As the standard has it, these come from the userinfo endpoint, and are not in the ID token.
  claims: { openid: ["sub"], email: ["email"], groups: ["groups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.com`, groups: groups[sub] }) }),
  extraTokenClaims: (_, token) => ({ groups: groups[token.accountId] }),
  features: {
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: () => ({ scope: "read write", audience: gateway, accessTokenFormat: "jwt" }),
    },
  },
});
