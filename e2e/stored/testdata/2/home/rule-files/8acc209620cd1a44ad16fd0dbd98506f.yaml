changed_tools: refuse
rules:
  - tool: ship
    limit: {calls: 3, per: key, every: 36500d}
  - tool: refund
    approval: {wait: 0s, expires: 36500d}
  - {tool: pay, approval: {wait: 0s, expires: 36500d, count: 2}}
  - {tool: report, mark: untrusted}
  - {tool: quote, after: untrusted, deny: Not after a report.}
mark_lifetime: 36500d
tools:
  ship: {bodies: sealed}
auth:
  oidc: {issuer: "${PEOPLE}", audience: "https://gateway.example.com"}
sinks:
  - {name: siem, otlp: "http://127.0.0.1:19417"}
servers:
  depot: {command: [depot]}
  notes: {url: "http://127.0.0.1:19417/mcp"}
