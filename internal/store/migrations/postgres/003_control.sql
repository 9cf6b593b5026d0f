-- Times are milliseconds since 1970.

CREATE TABLE pauses (
    workspace text NOT NULL,
    server    text NOT NULL, -- empty for all
    actor     text NOT NULL,
    since     bigint NOT NULL,
    PRIMARY KEY (workspace, server)
);

-- One row for the calls of a counter that leave its window together: see limits.go.
CREATE TABLE limit_hits (
    workspace text NOT NULL,
    counter   text NOT NULL,
    expires   bigint NOT NULL,
    earlier   bigint NOT NULL, -- the running count before these calls
    total     bigint NOT NULL, -- and with them
    PRIMARY KEY (workspace, counter, expires)
);
CREATE INDEX limit_hits_expires ON limit_hits (workspace, expires);

CREATE TABLE tools (
    workspace     text NOT NULL,
    server        text NOT NULL,
    name          bytea NOT NULL, -- a server may put any byte in it
    pinned_hash   text NOT NULL,
    pinned_effect text NOT NULL,
    pinned_at     bigint NOT NULL,
    seen_hash     text NOT NULL,
    seen_effect   text NOT NULL,
    changed_at    bigint NOT NULL, -- 0 while the two hashes agree
    PRIMARY KEY (workspace, server, name)
);

CREATE TABLE approvals (
    id           text COLLATE "C" PRIMARY KEY,
    workspace    text NOT NULL,
    state        text NOT NULL,
    server       text NOT NULL,
    tool         bytea NOT NULL,
    effect       text NOT NULL,
    caller       text NOT NULL,
    call_id      text NOT NULL,
    rule         text NOT NULL,
    digest       text NOT NULL,
    definition   text NOT NULL,
    input_digest text NOT NULL,
    created      bigint NOT NULL,
    expires      bigint NOT NULL,
    decided      bigint NOT NULL DEFAULT 0,
    decided_by   text NOT NULL DEFAULT '',
    reason       text NOT NULL DEFAULT ''
);
CREATE INDEX approvals_workspace ON approvals (workspace, id);
CREATE INDEX approvals_expires ON approvals (expires);
CREATE INDEX approvals_digest ON approvals (digest, expires) WHERE state <> 'spent';
CREATE INDEX approvals_open ON approvals (workspace, expires) WHERE state IN ('pending', 'approved');

-- Apart from approvals, so that only statements that wipe behind them touch its pages.
CREATE TABLE approval_inputs (
    id     text COLLATE "C" PRIMARY KEY,
    sealed bytea -- null from its removal until the old copies are gone too
);
