// Drives one stdio server with the official TypeScript client. It reads a job
// as JSON on stdin and prints a transcript; e2e/interop_client_test.go has both shapes.
import { EventEmitter, once } from "node:events";
import { json } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const job = await json(process.stdin);

const client = new Client(
  { name: "interop", version: "1.0.0" },
  {
    capabilities: { roots: {}, sampling: {}, elicitation: { form: {} } },
    ...(job.revision ? {} : { versionNegotiation: { mode: "auto" } }),
  },
);
client.onerror = (error) => {
  console.error("client error:", error); // such as a second answer, or a line that is not protocol
  process.exitCode = 1;
};
client.setRequestHandler("roots/list", () => ({ roots: [{ uri: job.root, name: "workbench" }] }));
client.setRequestHandler("elicitation/create", ({ params }) => ({
  action: "accept",
  content: params.requestedSchema.properties.approve ? { approve: true } : { name: "Alice Example" },
}));
client.setRequestHandler("sampling/createMessage", ({ params }) => ({
  role: "assistant",
  model: "parrot",
  content: params.messages[0].content,
}));

// The client's own onprogress drops a notification that arrives in one chunk with the result.
const progress = [];
const events = new EventEmitter();
client.setNotificationHandler("notifications/progress", ({ params }) => {
  progress.push(`${params.progressToken} ${params.progress}/${params.total}`);
  events.emit("progress");
});

const [command, ...args] = job.command;
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
try {
  const { tools } = await client.listTools();
  const answers = [];
  for (const call of job.calls) {
    const params = { name: call.tool, arguments: call.arguments };
    if (call.progress) params._meta = { progressToken: call.tool };
    try {
      answers.push({ result: await client.callTool(params) });
    } catch (error) {
      if (typeof error.code !== "number") throw error;
      answers.push({ code: error.code, message: error.message });
    }
    while (progress.length < call.progress) await once(events, "progress");
  }
  console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), tools, answers, progress }));
} finally {
  await client.close();
}
