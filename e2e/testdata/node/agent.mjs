// Stands for an agent with several stdio servers. It reads a job from its first
// argument, says "ready" once they are connected, and makes its calls when stdin ends.
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const job = JSON.parse(process.argv[2]);
const clients = {};
for (const [name, [command, ...args]] of Object.entries(job.Servers)) {
  const client = new Client({ name: job.Name, version: "1.0.0" }, { capabilities: job.Root ? { roots: {} } : {} });
  let answered;
  const asked = new Promise((resolve) => (answered = resolve));
  if (job.Root) {
    client.setRequestHandler("roots/list", () => {
      setImmediate(answered);
      return { roots: [{ uri: pathToFileURL(job.Root).href }] };
    });
  }
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  if (job.Root && name === "files") await asked;
  clients[name] = client;
}
console.log("ready");
await text(process.stdin);
for (const [server, name, args] of job.Calls) {
  const result = await clients[server].callTool({ name, arguments: JSON.parse(args) });
  if (result.isError) console.log(result.content[0].text);
}
for (const client of Object.values(clients)) await client.close();
