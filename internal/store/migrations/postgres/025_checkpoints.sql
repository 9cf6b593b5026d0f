-- +goose Up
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
