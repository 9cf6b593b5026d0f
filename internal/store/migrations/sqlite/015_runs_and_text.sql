-- +goose Up
-- Each run's totals: see runs.go.
CREATE TABLE call_runs (
    workspace  TEXT NOT NULL,
    id         BLOB NOT NULL,
    client     BLOB,
    project    BLOB,
    first_call TEXT NOT NULL,
    ended_ms   INTEGER NOT NULL,
    calls      INTEGER NOT NULL,
    changes    INTEGER NOT NULL,
    failed     INTEGER NOT NULL,
    PRIMARY KEY (workspace, id)
) WITHOUT ROWID;
CREATE INDEX call_runs_by_start ON call_runs (workspace, first_call);

-- The index of the calls' text: see grams.go.
CREATE TABLE call_grams (
    seq      INTEGER NOT NULL, -- every call stored up to this one is in some block
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL,
    bitmap   BLOB NOT NULL
);
CREATE INDEX call_grams_by_seq ON call_grams (seq);
