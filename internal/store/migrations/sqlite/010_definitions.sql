-- +goose Up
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
