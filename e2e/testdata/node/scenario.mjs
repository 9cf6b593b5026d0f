// The client that the conformance suite starts. It hands its scenario to the Go test, and ends when that has.
const [test, server] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: name, MCP_CONFORMANCE_PROTOCOL_VERSION: revision, MCP_CONFORMANCE_CONTEXT: context } = process.env;
await fetch(test, { method: "POST", body: JSON.stringify({ ...JSON.parse(context ?? "{}"), name, revision, server }) });
