# Every key, once.
store: data/log.db
key_file: ~/decklog.key
retention: 2 weeks
max_size: 1.5 GB
archive: old
jsonl: ${DECKLOG_TEST_LOG:-calls.jsonl}
notify: true
invalid_arguments: tool_error
unknown_tools: forward
changed_tools: refuse
enforce: true

tools:
  mail/send_*: {effect: send}
  cancel_order:
    records: {order: args.id, item: ["result.items[].sku", args.sku]}
    keep: name
    redact: [reason, query]
    prose: masked
    bodies: count

rules:
  - timeout: ${DECKLOG_TEST_SECONDS:-2}s
  - server: shop
    tool: [cancel_*, refund]
    effect: [write, destructive]
    key: ana
    limit: {calls: ${DECKLOG_TEST_CALLS:-3}, per: key, every: 90m}
  - tool: refund
    when: >
      args.amount > 500
      && user != "zoë"
    deny: Too much for an agent.
    enforce: false
  - approval: {wait: 10s, auto: args.amount <= 20}
    mask_result: all
    limit: none

auth: {oidc: {issuer: "https://id.example", audience: decklog}}
servers:
  shop:
    command: [./shop, --port, 0080]
    env: {MODE: test}
    profiles:
      support: {read_only: yes, tools: [list_*], propose: true}
  mail:
    url: https://mail.example/mcp
    headers: {x-team: blue}
    workspace: office
alerts:
  - {name: failing, error_rate: 20%, over: 10m, min_calls: 5, webhook: "https://chat.example/hook"}
