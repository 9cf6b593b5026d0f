-- +goose Up
-- Whose each MCP task is, and what it inherits from the call that started it.
CREATE TABLE tasks (
    task      text PRIMARY KEY, -- a keyed digest of its server and its id
    workspace text NOT NULL,
    owner     text NOT NULL,
    call_id   text NOT NULL,
    tool      text NOT NULL,
    effects   bigint NOT NULL,
    mask      bigint NOT NULL,
    audited   boolean NOT NULL,
    started   bigint NOT NULL
);

CREATE INDEX tasks_by_owner ON tasks (workspace, owner, started);
CREATE INDEX tasks_by_age ON tasks (started);
