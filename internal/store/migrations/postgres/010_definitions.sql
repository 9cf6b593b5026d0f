-- +goose Up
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
