-- Times are milliseconds since 1970.

CREATE TABLE pauses (
    workspace TEXT NOT NULL,
    server    TEXT NOT NULL, -- empty for all
    actor     TEXT NOT NULL,
    since     INTEGER NOT NULL,
    PRIMARY KEY (workspace, server)
) WITHOUT ROWID;

-- One row for the calls of a counter that leave its window together: see limits.go.
CREATE TABLE limit_hits (
    workspace TEXT NOT NULL,
    counter   TEXT NOT NULL,
    expires   INTEGER NOT NULL,
    earlier   INTEGER NOT NULL, -- the running count before these calls
    total     INTEGER NOT NULL, -- and with them
    PRIMARY KEY (workspace, counter, expires)
) WITHOUT ROWID;
CREATE INDEX limit_hits_expires ON limit_hits (workspace, expires);

CREATE TABLE tools (
    workspace     TEXT NOT NULL,
    server        TEXT NOT NULL,
    name          BLOB NOT NULL, -- a server may put any byte in it
    pinned_hash   TEXT NOT NULL,
    pinned_effect TEXT NOT NULL,
    pinned_at     INTEGER NOT NULL,
    seen_hash     TEXT NOT NULL,
    seen_effect   TEXT NOT NULL,
    changed_at    INTEGER NOT NULL, -- 0 while the two hashes agree
    PRIMARY KEY (workspace, server, name)
) WITHOUT ROWID;

CREATE TABLE approvals (
    id           TEXT PRIMARY KEY,
    workspace    TEXT NOT NULL,
    state        TEXT NOT NULL,
    server       TEXT NOT NULL,
    tool         BLOB NOT NULL,
    effect       TEXT NOT NULL,
    caller       TEXT NOT NULL,
    call_id      TEXT NOT NULL,
    rule         TEXT NOT NULL,
    digest       TEXT NOT NULL,
    definition   TEXT NOT NULL,
    input_digest TEXT NOT NULL,
    created      INTEGER NOT NULL,
    expires      INTEGER NOT NULL,
    decided      INTEGER NOT NULL DEFAULT 0,
    decided_by   TEXT NOT NULL DEFAULT '',
    reason       TEXT NOT NULL DEFAULT ''
);
CREATE INDEX approvals_workspace ON approvals (workspace, id);
CREATE INDEX approvals_expires ON approvals (expires);
CREATE INDEX approvals_digest ON approvals (digest, expires) WHERE state <> 'spent';
CREATE INDEX approvals_open ON approvals (workspace, expires) WHERE state IN ('pending', 'approved');

-- Apart from approvals, so that only statements that wipe behind them touch its pages.
CREATE TABLE approval_inputs (
    id     TEXT PRIMARY KEY,
    sealed BLOB -- null from its removal until the old copies are gone too
);
