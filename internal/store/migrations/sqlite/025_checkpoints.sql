-- +goose Up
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
