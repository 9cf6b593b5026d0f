import { createServer } from "node:http";
import Provider from "oidc-provider";

// Serves oidc-provider, with its own pages to sign in at. It prints its address, and ends with its stdin.
export async function serve(configuration) {
  const server = createServer();
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, configuration);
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
}
