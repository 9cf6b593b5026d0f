-- +goose Up
-- One row, once a node has started: see keyfile.go. SQLite has no migration 8.
CREATE TABLE key_file (
    one         boolean PRIMARY KEY DEFAULT true CHECK (one),
    fingerprint text NOT NULL
);
