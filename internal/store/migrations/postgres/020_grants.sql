-- Sign-ins to remote servers.
CREATE TABLE grants (
    account  text PRIMARY KEY, -- a keyed digest of the workspace, the server's URL and the caller
    revision text NOT NULL,    -- changes with the tokens
    sealed   bytea NOT NULL
);
