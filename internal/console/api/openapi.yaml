openapi: 3.1.0
info:
  title: decklog
  version: "1"
  description: The call log, approvals and audit trail of the caller's workspace.
servers: [{url: /api/v1}]

paths:
  /logs:
    get:
      operationId: logs_list
      summary: List calls, newest first, without their bodies
      security: [{bearer: [logs]}]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/tool"
        - $ref: "#/components/parameters/server"
        - $ref: "#/components/parameters/effect"
        - $ref: "#/components/parameters/failed"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/session"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/record"
        - $ref: "#/components/parameters/changes"
        - $ref: "#/components/parameters/run"
        - $ref: "#/components/parameters/client"
        - $ref: "#/components/parameters/project"
        - $ref: "#/components/parameters/grep"
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/CallPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /logs/{id}:
    get:
      operationId: logs_get
      summary: Get one call in full, by call id or trace id
      security: [{bearer: [logs]}]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/FullCall"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /summary:
    get:
      operationId: logs_summary
      summary: Count calls, failures and latency
      security: [{bearer: [logs]}]
      parameters:
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/tool"
        - $ref: "#/components/parameters/server"
        - $ref: "#/components/parameters/effect"
        - $ref: "#/components/parameters/failed"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/session"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/record"
        - $ref: "#/components/parameters/changes"
        - $ref: "#/components/parameters/run"
        - $ref: "#/components/parameters/client"
        - $ref: "#/components/parameters/project"
        - $ref: "#/components/parameters/grep"
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Summary"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /runs:
    get:
      operationId: logs_runs
      summary: List the runs that have a matching call, the last to start first
      security: [{bearer: [logs]}]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/tool"
        - $ref: "#/components/parameters/server"
        - $ref: "#/components/parameters/effect"
        - $ref: "#/components/parameters/failed"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/session"
        - $ref: "#/components/parameters/trace"
        - $ref: "#/components/parameters/record"
        - $ref: "#/components/parameters/changes"
        - $ref: "#/components/parameters/run"
        - $ref: "#/components/parameters/client"
        - $ref: "#/components/parameters/project"
        - $ref: "#/components/parameters/grep"
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/RunPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /approvals:
    get:
      operationId: approvals_list
      summary: List pending approvals, newest first, without their inputs
      security: [{bearer: [approve]}]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /approvals/{id}:
    get:
      operationId: approvals_get
      summary: Get an approval with its whole, unmasked input
      security: [{bearer: [approve]}]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /approvals/{id}/approve:
    post:
      operationId: approvals_approve
      summary: Approve a call, which stays pending until its needs are met. A key cannot approve its own call
      security: [{bearer: [approve]}]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/workspace"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /approvals/{id}/deny:
    post:
      operationId: approvals_deny
      summary: Refuse a call, or take back an approval that is not spent
      security: [{bearer: [approve]}]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/workspace"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /audit:
    get:
      operationId: audit_list
      summary: List audit entries, newest first, unverified
      security: [{bearer: [admin]}]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/call"
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EntryPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /audit/export:
    get:
      operationId: audit_export
      summary: Get the whole chain as stored, an entry a line, oldest first
      security: [{bearer: [admin]}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {application/jsonl: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}
  /audit/checkpoint:
    get:
      operationId: audit_checkpoint
      summary: Verify the chain and sign its size and root, as a C2SP tlog-checkpoint
      security: [{bearer: [admin]}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}
  /audit/pubkey:
    get:
      operationId: audit_pubkey
      summary: Get the public key of this workspace's checkpoints
      security: [{bearer: [admin]}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200": {description: OK, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: An API key or an OAuth access token.}

  responses:
    Problem:
      description: The request was refused or failed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}

  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    workspace: {name: workspace, in: query, schema: {type: string}, description: "Only of use without sign-in; a key sees just its own"}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, default: 50}, description: "Items in a page; more than 100 counts as 100"}
    cursor: {name: cursor, in: query, schema: {type: string}, description: "The next_cursor of the page before"}
    all: {name: all, in: query, schema: {type: boolean}, description: "Also approvals that are no longer pending"}
    call: {name: call, in: query, schema: {type: string}, description: "Only the entries of the call with this id"}
    by: {name: by, in: query, schema: {type: string, enum: [tool, server, key, error], default: tool}, description: "What to group by"}
    since: {name: since, in: query, schema: {type: string}, description: "From this time on: 90m, 7d, a date in UTC, or RFC 3339"}
    until: {name: until, in: query, schema: {type: string}, description: "Before this time"}
    tool: {name: tool, in: query, schema: {type: string}, description: "A tool's name"}
    server: {name: server, in: query, schema: {type: string}, description: "A server's name"}
    effect: {name: effect, in: query, schema: {type: string, enum: [read, write, send, destructive]}, description: "The call's effect"}
    failed: {name: failed, in: query, schema: {type: boolean}, description: "Only calls that were refused or failed"}
    error: {name: error, in: query, schema: {type: string}, description: "An error code, decklog's or the tool's own"}
    status: {name: status, in: query, schema: {oneOf: [{type: integer, minimum: 100, maximum: 599}, {type: string, enum: [ok, failed]}]}, description: "ok, failed, or an HTTP status"}
    source: {name: source, in: query, schema: {type: string, enum: [mcp, rest, hook]}, description: "How the call came"}
    key: {name: key, in: query, schema: {type: string}, description: "A key's name or id, an OAuth subject or an OS user"}
    session: {name: session, in: query, schema: {type: string}, description: "A session's id"}
    trace: {name: trace, in: query, schema: {type: string}, description: "A trace id or a traceparent"}
    record: {name: record, in: query, schema: {type: string}, description: "A record, as order:7, file:PATH or table:NAME, or 7 of any kind"}
    changes: {name: changes, in: query, schema: {type: boolean}, description: "Only calls that reached their tool and were not reads"}
    run: {name: run, in: query, schema: {type: string}, description: "A run's id"}
    client: {name: client, in: query, schema: {type: string}, description: "A client's name"}
    project: {name: project, in: query, schema: {type: string}, description: "A project's folder, as rows have it"}
    grep: {name: grep, in: query, schema: {type: string}, description: "Text, in any case, in the target, tool, arguments, result or error"}

  schemas:
    Problem:
      type: object
      required: [error, message]
      properties:
        error: {type: string, enum: [invalid_arguments, invalid_request, unauthorized, forbidden, not_found, conflict, too_large, cancelled, unavailable]}
        message: {type: string}
    Cursor: {type: [string, "null"], description: Null on the last page.}
    CallPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Call"}}
        next_cursor: {$ref: "#/components/schemas/Cursor"}
        incomplete: {type: string, description: Why a record's calls may not all be listed. Absent if they are.}
    RunPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Run"}}
        next_cursor: {$ref: "#/components/schemas/Cursor"}
    ApprovalPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Approval"}}
        next_cursor: {$ref: "#/components/schemas/Cursor"}
    EntryPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        next_cursor: {$ref: "#/components/schemas/Cursor"}
    Call:
      type: object
      required: [id, ts, workspace, source, method, tool, ok, error, duration_ms, trace_id]
      properties:
        id: {type: string}
        ts: {type: string, format: date-time}
        workspace: {type: string}
        source: {type: string, enum: [mcp, rest, hook]}
        server: {type: [string, "null"]}
        profile: {type: [string, "null"]}
        key_id: {type: [string, "null"], description: A key's id or an OAuth subject.}
        user: {type: [string, "null"]}
        client: {type: [string, "null"]}
        session: {type: [string, "null"]}
        method: {type: string, description: "The MCP method. For any but tools/call, tool repeats it."}
        tool: {type: string}
        effect: {type: [string, "null"], enum: [read, write, send, destructive, null]}
        ok: {type: boolean}
        error: {type: [string, "null"]}
        tool_code: {type: [string, "null"]}
        warnings: {type: array, items: {type: string}}
        http_status: {type: [integer, "null"]}
        duration_ms: {type: number}
        run_ms: {type: [number, "null"]}
        result_bytes: {type: integer}
        result_type: {type: [string, "null"]}
        continues: {type: [string, "null"]}
        trace_id: {type: string}
        records: {type: array, items: {type: string}}
        truncated: {type: boolean}
        run: {type: [string, "null"]}
        project: {type: [string, "null"]}
        target: {type: [string, "null"]}
        rule: {type: [string, "null"]}
    Run:
      type: object
      required: [id, client, project, started, ended, calls, changes, failed]
      properties:
        id: {type: string}
        client: {type: [string, "null"]}
        project: {type: [string, "null"]}
        started: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        calls: {type: integer}
        changes: {type: integer}
        failed: {type: integer}
    FullCall:
      allOf:
        - $ref: "#/components/schemas/Call"
        - type: object
          required: [arguments, result, key_name]
          properties:
            arguments: {description: Cleaned JSON.}
            result: {description: Cleaned JSON.}
            key_name: {type: [string, "null"], description: The key's present name.}
    Summary:
      type: object
      description: A member for each group.
      additionalProperties:
        type: object
        required: [calls, failed, errors]
        properties:
          calls: {type: integer}
          failed: {type: integer}
          errors: {type: object, additionalProperties: {type: integer}}
          p50_ms: {type: [number, "null"]}
          p95_ms: {type: [number, "null"]}
          max_ms: {type: [number, "null"]}
          slowest_id: {type: string}
          health: {type: integer, minimum: 0, maximum: 100, description: Only for tools and servers with enough calls.}
          health_grade: {type: string, enum: [healthy, degraded, failing, too few calls]}
          health_reasons: {type: array, items: {type: string}}
    Approval:
      type: object
      required: [id, workspace, state, server, tool, caller, digest, created, expires]
      properties:
        id: {type: string}
        workspace: {type: string}
        state: {type: string, enum: [pending, approved, denied, spent, expired]}
        server: {type: string}
        tool: {type: string}
        effect: {type: string}
        caller: {type: string}
        caller_name: {type: string, description: The present name of that key or person.}
        call: {type: string, description: The id of the call that opened it.}
        rule: {type: string}
        digest: {type: string, description: Of everything that the approval is bound to.}
        definition: {type: string}
        input_digest: {type: string}
        created: {type: string, format: date-time}
        expires: {type: string, format: date-time}
        decided: {type: string, format: date-time}
        decided_by: {type: string, description: Whose decision gave it its state.}
        reason: {type: string}
        needs:
          description: Who must approve. Each entry must be met. Without any, one person will do.
          type: array
          items:
            type: object
            properties:
              by: {type: array, items: {type: string}, description: "Roles, of which each approver needs one."}
              count: {type: integer}
        decisions:
          description: Every decision, oldest first.
          type: array
          items:
            type: object
            properties:
              approve: {type: boolean}
              by: {type: string}
              name: {type: string, description: The key's name at the time.}
              time: {type: string, format: date-time}
              roles: {type: array, items: {type: string}}
              client: {type: boolean, description: Given in the agent's own window.}
              override: {type: boolean, description: "Given on the command line, in place of the needs."}
              reason: {type: string}
        agent_waits: {type: boolean}
        refused: {type: string, description: The error code with which the last held call ended without running.}
        used_by: {type: string, description: The id of the call that spent it.}
        repeats: {type: string, description: "While it is open, the id of the latest spent approval with the same tool and input."}
        help:
          description: Only from approvals_get. What the server says of the tool, and of the arguments given.
          type: object
          properties:
            description: {type: string}
            arguments: {type: array, items: {type: object, properties: {path: {type: string}, description: {type: string}}}}
        marks:
          description: Only from approvals_get. The marks that the call's run or caller has now, each with the call that set it.
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              holder: {type: string}
              call: {type: string}
              server: {type: string}
              tool: {type: string}
              set: {type: string, format: date-time}
              expires: {type: string, format: date-time}
              succeeded: {type: boolean}
        arguments: {description: Only from approvals_get. Null once the approval is no longer open.}
    Decision:
      type: object
      additionalProperties: false
      properties:
        digest: {type: string, minLength: 1, description: The decision holds only if the approval has this digest.}
        reason: {type: string, maxLength: 500, description: Secrets and personal data in it are masked.}
        state: {type: string, enum: [pending, approved], description: "The state that you saw. With pending, a denial takes no approval back."}
    Entry:
      type: object
      required: [index, workspace, ts, kind, prev, hash]
      properties:
        index: {type: integer}
        ts: {type: string, format: date-time}
        workspace: {type: string}
        kind: {type: string}
        call: {type: string}
        server: {type: string}
        tool: {type: string}
        effect: {type: string}
        actor: {type: string}
        approval: {type: string}
        rule: {type: string}
        input: {type: string}
        response: {type: string}
        definition: {type: string}
        policy: {type: string}
        outcome: {type: string}
        error: {type: string}
        subject: {type: string}
        reason: {type: string}
        prev: {type: string}
        hash: {type: string}
