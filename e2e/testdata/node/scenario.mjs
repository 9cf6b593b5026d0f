// The client that the conformance suite starts. It hands its scenario to the Go test, and ends when that has.
import { request } from "node:http"; // fetch takes several times as long to start

const [test, server] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: name, MCP_CONFORMANCE_PROTOCOL_VERSION: revision, MCP_CONFORMANCE_CONTEXT: context } = process.env;
request(test, { method: "POST", agent: false }, (response) => response.resume())
  .end(JSON.stringify({ ...JSON.parse(context ?? "{}"), name, revision, server }));
