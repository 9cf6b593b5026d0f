-- +goose Up
-- One row, once a process has used the store with a key: see keyfile.go.
-- PostgreSQL has had this table since its migration 8.
CREATE TABLE key_file (
    one         INTEGER PRIMARY KEY DEFAULT 1 CHECK (one = 1),
    fingerprint TEXT NOT NULL
) STRICT, WITHOUT ROWID;
