// An issuer that rotates refresh tokens, for the one resource in its argument.
import { errors } from "oidc-provider";
import { serve } from "./provider.mjs";

const resource = process.argv[2];
await serve({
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
