-- +goose Up
-- Whose each MCP task is, and what it inherits from the call that started it.
CREATE TABLE tasks (
    task      TEXT PRIMARY KEY, -- a keyed digest of its server and its id
    workspace TEXT NOT NULL,
    owner     TEXT NOT NULL,
    call_id   TEXT NOT NULL,
    tool      TEXT NOT NULL,
    effects   INTEGER NOT NULL,
    mask      INTEGER NOT NULL,
    audited   INTEGER NOT NULL,
    started   INTEGER NOT NULL
);

CREATE INDEX tasks_by_owner ON tasks (workspace, owner, started);
CREATE INDEX tasks_by_age ON tasks (started);
