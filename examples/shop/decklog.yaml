# Guards for the shop. README.md in this folder shows how to run it.

invalid_arguments: protocol_error     # wrong arguments get JSON-RPC error -32602
notify: true                          # a log notification before each answer
jsonl: ${MCP_AUDIT_LOG:-audit.jsonl}  # a copy of every row

rules:
  - timeout: ${MCP_TOOL_TIMEOUT:-2}s
  - tool: delete_order
    limit: {calls: 3, per: session}
