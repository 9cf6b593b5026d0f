# After both untrusted content and private data, a call that can send data out waits for a person.
rules:
  # Your own rules can set these marks too: {tool: get_payslip, mark: private}
  - {name: trifecta/untrusted, flow: untrusted, mark: untrusted}
  - {name: trifecta/private, flow: private, mark: private}
  - {name: trifecta/internal, flow: internal, mark: internal}
  - {name: trifecta, flow: [send, fetch], after: [untrusted, private], approval: true}
  # An agent that has read only its project may go on reading the web.
  - {name: trifecta/send, flow: send, after: [untrusted, internal], approval: true}
  - {name: trifecta/upload, flow: upload, after: untrusted, approval: true}
