-- +goose Up
-- A restored store may give out a position again, so a backup leaves this table
-- out. With no cursor, a sink starts from the oldest record.
CREATE TABLE sink_cursors (
    sink      TEXT NOT NULL,
    kind      TEXT NOT NULL,    -- call, entry or checkpoint
    workspace TEXT NOT NULL,    -- empty for calls, which have one order
    position  INTEGER NOT NULL, -- the seq or idx of the last record delivered
    last_id   TEXT NOT NULL,    -- that record's id
    seen      INTEGER NOT NULL, -- on the cursor of calls: when a configuration last had the sink
    PRIMARY KEY (sink, kind, workspace)
) STRICT, WITHOUT ROWID;
