changed_tools: refuse
rules:
  - tool: ship
    limit: {calls: 3, per: key, every: 36500d}
  - tool: refund
    approval: {wait: 0s, expires: 36500d}
servers:
  depot: {command: [depot]}
