-- Times are milliseconds since 1970, and 0 is none.

ALTER TABLE api_keys ADD COLUMN bound_to text NOT NULL DEFAULT ''; -- servers and profiles, one a line
ALTER TABLE api_keys ADD COLUMN names text NOT NULL DEFAULT ''; -- all that it has had or inherited, one a line
ALTER TABLE api_keys ADD COLUMN roles text NOT NULL DEFAULT ''; -- a name a line
ALTER TABLE api_keys ADD COLUMN last_used bigint NOT NULL DEFAULT 0;
ALTER TABLE approvals ADD COLUMN holder text NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN quorum text NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE approvals ADD COLUMN votes text NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE approvals ADD COLUMN waits_until bigint NOT NULL DEFAULT 0; -- a lease, which a held call renews
ALTER TABLE approvals ADD COLUMN refused text NOT NULL DEFAULT ''; -- the code with which the last held call ended
ALTER TABLE approvals ADD COLUMN used_by text NOT NULL DEFAULT ''; -- the call that spent it
ALTER TABLE leases ADD COLUMN term_ms bigint NOT NULL DEFAULT 30000;
ALTER TABLE retention ADD COLUMN sealed_ns bigint;
CREATE INDEX approvals_spent ON approvals (input_digest, id) WHERE state = 'spent';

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

-- What stands behind the two hashes of a row of tools. It is found by the hash,
-- so an older binary that moves a pin leaves nothing false here.
CREATE TABLE tool_definitions (
    workspace text NOT NULL,
    server    text NOT NULL,
    name      bytea NOT NULL,
    hash      text NOT NULL,
    normal    text NOT NULL,
    others    integer NOT NULL,
    declared  boolean NOT NULL,
    sealed    bytea,
    PRIMARY KEY (workspace, server, name, hash)
);

CREATE TABLE server_names (
    origin      text PRIMARY KEY, -- a keyed digest of the command or URL
    name        text NOT NULL,
    provisional boolean NOT NULL
);

CREATE TABLE sign_outs (
    cookie  text PRIMARY KEY, -- its SHA-256
    expires bigint NOT NULL -- when it would have, in milliseconds since 1970
);

-- One row: what the wall clock has been seen to do. See clock.go. It starts from the newest call.
CREATE TABLE clock (
    one         boolean PRIMARY KEY DEFAULT true CHECK (one),
    wall_ms     bigint NOT NULL,
    boot        text NOT NULL DEFAULT '',
    uptime_ns   bigint NOT NULL DEFAULT 0,
    doubt_ns    bigint NOT NULL DEFAULT 0,
    step_ns     bigint NOT NULL DEFAULT 0,
    on_trial_ns bigint NOT NULL DEFAULT 0,
    lasted_ns   bigint NOT NULL DEFAULT 0
);
INSERT INTO clock (wall_ms) SELECT least(max(last_ms), CAST(extract(epoch FROM now()) * 1000 AS bigint)) FROM call_parts;

-- The ids that a clock gave out while it was behind, and when that really was.
CREATE TABLE backdated (
    first_id text COLLATE "C" PRIMARY KEY,
    last_id  text COLLATE "C" NOT NULL,
    real_ms  bigint NOT NULL
);

-- Each run's totals: see runs.go.
CREATE TABLE call_runs (
    workspace  text NOT NULL,
    id         bytea NOT NULL,
    client     bytea,
    project    bytea,
    first_call text COLLATE "C" NOT NULL,
    ended_ms   bigint NOT NULL,
    calls      bigint NOT NULL,
    changes    bigint NOT NULL,
    failed     bigint NOT NULL,
    PRIMARY KEY (workspace, id)
);
CREATE INDEX call_runs_by_start ON call_runs (workspace, first_call);

-- The index of the calls' text: see grams.go.
CREATE TABLE call_grams (
    seq      bigint NOT NULL, -- every call stored up to this one is in some block
    first_ms bigint NOT NULL,
    last_ms  bigint NOT NULL,
    bitmap   bytea NOT NULL,
    block    bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (seq, block)
);
ALTER TABLE call_grams ALTER bitmap SET STORAGE EXTERNAL; -- it does not compress
ALTER TABLE call_grams SET (vacuum_truncate = false, toast.vacuum_truncate = false);

-- The whole bodies of calls under `bodies: sealed`, encrypted: see sealed.go.
CREATE TABLE sealed_bodies (
    id  text COLLATE "C" PRIMARY KEY, -- the call's
    box bytea NOT NULL
) WITH (vacuum_truncate = false, toast.vacuum_truncate = false);
ALTER TABLE sealed_bodies ALTER box SET STORAGE EXTERNAL; -- it does not compress

-- Sign-ins to remote servers.
CREATE TABLE grants (
    account  text PRIMARY KEY, -- a keyed digest of the workspace, the server's URL and the caller
    revision text NOT NULL,    -- changes with the tokens
    sealed   bytea NOT NULL
);

CREATE TABLE marks (
    workspace    text NOT NULL,
    holder       text NOT NULL,
    name         text NOT NULL,
    call_id      text NOT NULL,
    server       text NOT NULL,
    tool         bytea NOT NULL,
    since        bigint NOT NULL,
    expires      bigint NOT NULL,
    grants_until bigint NOT NULL, -- the expiry that the latest successful call gave, or 0
    PRIMARY KEY (workspace, holder, name)
);
CREATE INDEX marks_expires ON marks (workspace, expires);

-- Rows and the trail hold only the subject, so a name can be forgotten.
CREATE TABLE people (
    workspace text NOT NULL,
    subject   text NOT NULL,
    name      text NOT NULL DEFAULT '',
    last_used bigint NOT NULL DEFAULT 0,
    blocked   bigint NOT NULL DEFAULT 0,
    edits     bigint NOT NULL DEFAULT 0, -- blocks and unblocks
    PRIMARY KEY (workspace, subject)
);
CREATE INDEX people_edited ON people (edits) WHERE edits > 0;

CREATE TABLE people_renames (
    workspace text NOT NULL,
    subject   text NOT NULL,
    renamed   bigint NOT NULL,
    was       text NOT NULL,
    PRIMARY KEY (workspace, subject, renamed)
);

CREATE TABLE key_renames (
    id      text NOT NULL,
    renamed bigint NOT NULL,
    was     text NOT NULL
);
CREATE INDEX key_renames_id ON key_renames (id, renamed);

CREATE TABLE audit_checkpoints (
    workspace text COLLATE "C" NOT NULL,
    seq       bigint NOT NULL, -- from 1, under the chain's lock, so a cursor misses none
    size      bigint NOT NULL,
    signed    bigint NOT NULL,
    note      text NOT NULL,
    PRIMARY KEY (workspace, seq)
);

CREATE TABLE audit_anchors (
    workspace text COLLATE "C" PRIMARY KEY,
    anchor    text NOT NULL, -- an audit.Anchor
    digest    text NOT NULL,
    problem   text NOT NULL  -- a break that nobody has acknowledged
);

CREATE TABLE policy_texts (
    hash text PRIMARY KEY, -- as in the entry
    body text NOT NULL
);

CREATE TABLE former_keys (
    fingerprint text PRIMARY KEY,
    sealed      bytea NOT NULL -- under the store's key file
);

-- A restored store may give out a position again, so a backup leaves this table
-- out. With no cursor, a sink starts from the oldest record.
CREATE TABLE sink_cursors (
    sink      text NOT NULL,
    kind      text NOT NULL,   -- call, entry or checkpoint
    workspace text COLLATE "C" NOT NULL, -- empty for calls, which have one order
    position  bigint NOT NULL, -- the seq or idx of the last record delivered
    last_id   text NOT NULL,   -- that record's id
    seen      bigint NOT NULL, -- on the cursor of calls: when a configuration last had the sink
    PRIMARY KEY (sink, kind, workspace)
);
