-- Sign-ins to remote servers.
CREATE TABLE grants (
    account  TEXT PRIMARY KEY, -- a keyed digest of the workspace, the server's URL and the caller
    revision TEXT NOT NULL,    -- changes with the tokens
    sealed   BLOB NOT NULL
);
