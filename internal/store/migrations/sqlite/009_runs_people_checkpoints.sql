-- Times are milliseconds since 1970, and 0 is none.

ALTER TABLE api_keys ADD COLUMN bound_to TEXT NOT NULL DEFAULT ''; -- servers and profiles, one a line
ALTER TABLE api_keys ADD COLUMN names TEXT NOT NULL DEFAULT ''; -- all that it has had or inherited, one a line
ALTER TABLE api_keys ADD COLUMN roles TEXT NOT NULL DEFAULT ''; -- a name a line
ALTER TABLE api_keys ADD COLUMN last_used INTEGER NOT NULL DEFAULT 0;
ALTER TABLE approvals ADD COLUMN holder TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN quorum TEXT NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE approvals ADD COLUMN votes TEXT NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE approvals ADD COLUMN waits_until INTEGER NOT NULL DEFAULT 0; -- a lease, which a held call renews
ALTER TABLE approvals ADD COLUMN refused TEXT NOT NULL DEFAULT ''; -- the code with which the last held call ended
ALTER TABLE approvals ADD COLUMN used_by TEXT NOT NULL DEFAULT ''; -- the call that spent it
ALTER TABLE leases ADD COLUMN term_ms INTEGER NOT NULL DEFAULT 30000;
ALTER TABLE retention ADD COLUMN sealed_ns INTEGER;
CREATE INDEX approvals_spent ON approvals (input_digest, id) WHERE state = 'spent';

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

-- What stands behind the two hashes of a row of tools. It is found by the hash,
-- so an older binary that moves a pin leaves nothing false here.
CREATE TABLE tool_definitions (
    workspace TEXT NOT NULL,
    server    TEXT NOT NULL,
    name      BLOB NOT NULL,
    hash      TEXT NOT NULL,
    normal    TEXT NOT NULL,
    others    INTEGER NOT NULL,
    declared  INTEGER NOT NULL,
    sealed    BLOB,
    PRIMARY KEY (workspace, server, name, hash)
);

CREATE TABLE server_names (
    origin      TEXT PRIMARY KEY, -- a keyed digest of the command or URL
    name        TEXT NOT NULL,
    provisional INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE sign_outs (
    cookie  TEXT PRIMARY KEY, -- its SHA-256
    expires INTEGER NOT NULL -- when it would have, in milliseconds since 1970
) WITHOUT ROWID;

-- One row: what the wall clock has been seen to do. See clock.go. It starts from the newest call.
CREATE TABLE clock (
    one         INTEGER PRIMARY KEY DEFAULT 1 CHECK (one = 1),
    wall_ms     INTEGER NOT NULL,
    boot        TEXT NOT NULL DEFAULT '',
    uptime_ns   INTEGER NOT NULL DEFAULT 0,
    doubt_ns    INTEGER NOT NULL DEFAULT 0,
    step_ns     INTEGER NOT NULL DEFAULT 0,
    on_trial_ns INTEGER NOT NULL DEFAULT 0,
    lasted_ns   INTEGER NOT NULL DEFAULT 0
);
INSERT INTO clock (wall_ms) SELECT min(coalesce(max(last_ms), unixepoch() * 1000), unixepoch() * 1000) FROM call_parts;

-- The ids that a clock gave out while it was behind, and when that really was.
CREATE TABLE backdated (
    first_id TEXT PRIMARY KEY,
    last_id  TEXT NOT NULL,
    real_ms  INTEGER NOT NULL
);

-- Each run's totals: see runs.go.
CREATE TABLE call_runs (
    workspace  TEXT NOT NULL,
    id         BLOB NOT NULL,
    client     BLOB,
    project    BLOB,
    first_call TEXT NOT NULL,
    ended_ms   INTEGER NOT NULL,
    calls      INTEGER NOT NULL,
    changes    INTEGER NOT NULL,
    failed     INTEGER NOT NULL,
    PRIMARY KEY (workspace, id)
) WITHOUT ROWID;
CREATE INDEX call_runs_by_start ON call_runs (workspace, first_call);

-- The index of the calls' text: see grams.go.
CREATE TABLE call_grams (
    seq      INTEGER NOT NULL, -- every call stored up to this one is in some block
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL,
    bitmap   BLOB NOT NULL
);
CREATE INDEX call_grams_by_seq ON call_grams (seq);

-- The whole bodies of calls under `bodies: sealed`, encrypted: see sealed.go.
CREATE TABLE sealed_bodies (
    id  TEXT NOT NULL PRIMARY KEY, -- the call's
    box BLOB NOT NULL
);

-- Sign-ins to remote servers.
CREATE TABLE grants (
    account  TEXT PRIMARY KEY, -- a keyed digest of the workspace, the server's URL and the caller
    revision TEXT NOT NULL,    -- changes with the tokens
    sealed   BLOB NOT NULL
);

CREATE TABLE marks (
    workspace    TEXT NOT NULL,
    holder       TEXT NOT NULL,
    name         TEXT NOT NULL,
    call_id      TEXT NOT NULL,
    server       TEXT NOT NULL,
    tool         BLOB NOT NULL,
    since        INTEGER NOT NULL,
    expires      INTEGER NOT NULL,
    grants_until INTEGER NOT NULL, -- the expiry that the latest successful call gave, or 0
    PRIMARY KEY (workspace, holder, name)
) WITHOUT ROWID;
CREATE INDEX marks_expires ON marks (workspace, expires);

-- Rows and the trail hold only the subject, so a name can be forgotten.
CREATE TABLE people (
    workspace TEXT NOT NULL,
    subject   TEXT NOT NULL,
    name      TEXT NOT NULL DEFAULT '',
    last_used INTEGER NOT NULL DEFAULT 0,
    blocked   INTEGER NOT NULL DEFAULT 0,
    edits     INTEGER NOT NULL DEFAULT 0, -- blocks and unblocks
    PRIMARY KEY (workspace, subject)
);
CREATE INDEX people_edited ON people (edits) WHERE edits > 0;

CREATE TABLE people_renames (
    workspace TEXT NOT NULL,
    subject   TEXT NOT NULL,
    renamed   INTEGER NOT NULL,
    was       TEXT NOT NULL,
    PRIMARY KEY (workspace, subject, renamed)
);

CREATE TABLE key_renames (
    id      TEXT NOT NULL,
    renamed INTEGER NOT NULL,
    was     TEXT NOT NULL
);
CREATE INDEX key_renames_id ON key_renames (id, renamed);

CREATE TABLE audit_checkpoints (
    workspace TEXT NOT NULL,
    seq       INTEGER NOT NULL, -- from 1, under the chain's lock, so a cursor misses none
    size      INTEGER NOT NULL,
    signed    INTEGER NOT NULL,
    note      TEXT NOT NULL,
    PRIMARY KEY (workspace, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE audit_anchors (
    workspace TEXT PRIMARY KEY,
    anchor    TEXT NOT NULL, -- an audit.Anchor
    digest    TEXT NOT NULL,
    problem   TEXT NOT NULL  -- a break that nobody has acknowledged
) STRICT;

CREATE TABLE policy_texts (
    hash TEXT PRIMARY KEY, -- as in the entry
    body TEXT NOT NULL
) STRICT;

CREATE TABLE former_keys (
    fingerprint TEXT PRIMARY KEY,
    sealed      BLOB NOT NULL -- under the store's key file
) STRICT;

-- A restored store may give out a position again, so a backup leaves this table
-- out. With no cursor, a sink starts from the oldest record.
CREATE TABLE sink_cursors (
    sink      TEXT NOT NULL,
    kind      TEXT NOT NULL,    -- call, entry or checkpoint
    workspace TEXT NOT NULL,    -- empty for calls, which have one order
    position  INTEGER NOT NULL, -- the seq or idx of the last record delivered
    last_id   TEXT NOT NULL,    -- that record's id
    seen      INTEGER NOT NULL, -- on the cursor of calls: when a configuration last had the sink
    PRIMARY KEY (sink, kind, workspace)
) STRICT, WITHOUT ROWID;
