-- Counts of the calls in each period: see rollup.go.
CREATE TABLE call_rollups (
    workspace text NOT NULL,
    width_ms  bigint NOT NULL,
    start_ms  bigint NOT NULL,
    counts    bytea NOT NULL,
    PRIMARY KEY (workspace, width_ms, start_ms)
);

-- One row. The roll-ups hold exactly the calls up to this seq.
CREATE TABLE call_rollup_mark (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    seq bigint NOT NULL
);
INSERT INTO call_rollup_mark (seq) VALUES (0);
