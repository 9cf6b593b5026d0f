-- +goose Up
-- Times are milliseconds since 1970, and 0 is none.
ALTER TABLE api_keys ADD COLUMN roles TEXT NOT NULL DEFAULT ''; -- a name a line
ALTER TABLE api_keys ADD COLUMN last_used BIGINT NOT NULL DEFAULT 0;

-- Rows and the trail hold only the subject, so a name can be forgotten.
CREATE TABLE people (
    workspace TEXT NOT NULL,
    subject   TEXT NOT NULL,
    name      TEXT NOT NULL DEFAULT '',
    last_used BIGINT NOT NULL DEFAULT 0,
    blocked   BIGINT NOT NULL DEFAULT 0,
    edits     BIGINT NOT NULL DEFAULT 0, -- blocks and unblocks
    PRIMARY KEY (workspace, subject)
);
CREATE INDEX people_edited ON people (edits) WHERE edits > 0;

CREATE TABLE people_renames (
    workspace TEXT NOT NULL,
    subject   TEXT NOT NULL,
    renamed   BIGINT NOT NULL,
    was       TEXT NOT NULL,
    PRIMARY KEY (workspace, subject, renamed)
);
