-- Counts of the calls in each period: see rollup.go.
CREATE TABLE call_rollups (
    workspace TEXT NOT NULL,
    width_ms  INTEGER NOT NULL,
    start_ms  INTEGER NOT NULL,
    counts    BLOB NOT NULL,
    PRIMARY KEY (workspace, width_ms, start_ms)
);

-- One row. The roll-ups hold exactly the calls up to this seq.
CREATE TABLE call_rollup_mark (seq INTEGER NOT NULL);
INSERT INTO call_rollup_mark VALUES (0);
