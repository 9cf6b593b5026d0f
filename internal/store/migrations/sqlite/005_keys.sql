-- Times are milliseconds since 1970, and 0 is none.

CREATE TABLE api_keys (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    name      TEXT NOT NULL,
    hash      TEXT NOT NULL UNIQUE, -- SHA-256 of the secret
    scopes    INTEGER NOT NULL, -- the bits of call.Scopes
    created   INTEGER NOT NULL,
    expires   INTEGER NOT NULL,
    revoked   INTEGER NOT NULL DEFAULT 0,
    edits     INTEGER NOT NULL DEFAULT 0 -- lets a node see cheaply that nothing changed
);
