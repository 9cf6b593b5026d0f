-- Times are milliseconds since 1970, and 0 is none.

CREATE TABLE api_keys (
    id        text COLLATE "C" PRIMARY KEY,
    workspace text NOT NULL,
    name      text NOT NULL,
    hash      text NOT NULL UNIQUE, -- SHA-256 of the secret
    scopes    bigint NOT NULL, -- the bits of call.Scopes
    created   bigint NOT NULL,
    expires   bigint NOT NULL,
    revoked   bigint NOT NULL DEFAULT 0,
    edits     bigint NOT NULL DEFAULT 0 -- lets a node see cheaply that nothing changed
);
