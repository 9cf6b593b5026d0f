-- +goose Up
-- Each run's totals: see runs.go.
CREATE TABLE call_runs (
    workspace  text NOT NULL,
    id         bytea NOT NULL,
    client     bytea,
    project    bytea,
    first_call text COLLATE "C" NOT NULL,
    ended_ms   bigint NOT NULL,
    calls      bigint NOT NULL,
    changes    bigint NOT NULL,
    failed     bigint NOT NULL,
    PRIMARY KEY (workspace, id)
);
CREATE INDEX call_runs_by_start ON call_runs (workspace, first_call);

-- The index of the calls' text: see grams.go.
CREATE TABLE call_grams (
    seq      bigint NOT NULL, -- every call stored up to this one is in some block
    first_ms bigint NOT NULL,
    last_ms  bigint NOT NULL,
    bitmap   bytea NOT NULL,
    block    bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (seq, block)
);
ALTER TABLE call_grams ALTER bitmap SET STORAGE EXTERNAL; -- it does not compress
ALTER TABLE call_grams SET (vacuum_truncate = false, toast.vacuum_truncate = false);
