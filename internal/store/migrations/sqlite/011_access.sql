-- +goose Up
-- Both lists have an item a line.
ALTER TABLE api_keys ADD COLUMN bound_to TEXT NOT NULL DEFAULT ''; -- servers and profiles
ALTER TABLE api_keys ADD COLUMN names TEXT NOT NULL DEFAULT ''; -- all that it has had or inherited

CREATE TABLE sign_outs (
    cookie  TEXT PRIMARY KEY, -- its SHA-256
    expires INTEGER NOT NULL -- when it would have, in milliseconds since 1970
) WITHOUT ROWID;
