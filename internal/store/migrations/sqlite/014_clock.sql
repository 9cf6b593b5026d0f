-- One row: what the wall clock has been seen to do. See clock.go. It starts from the newest call.
CREATE TABLE clock (
    one         INTEGER PRIMARY KEY DEFAULT 1 CHECK (one = 1),
    wall_ms     INTEGER NOT NULL,
    boot        TEXT NOT NULL DEFAULT '',
    uptime_ns   INTEGER NOT NULL DEFAULT 0,
    doubt_ns    INTEGER NOT NULL DEFAULT 0,
    step_ns     INTEGER NOT NULL DEFAULT 0,
    on_trial_ns INTEGER NOT NULL DEFAULT 0,
    lasted_ns   INTEGER NOT NULL DEFAULT 0
);
INSERT INTO clock (wall_ms) SELECT min(coalesce(max(last_ms), unixepoch() * 1000), unixepoch() * 1000) FROM call_parts;

-- The ids that a clock gave out while it was behind, and when that really was.
CREATE TABLE backdated (
    first_id TEXT PRIMARY KEY,
    last_id  TEXT NOT NULL,
    real_ms  INTEGER NOT NULL
);

ALTER TABLE leases ADD COLUMN term_ms INTEGER NOT NULL DEFAULT 30000;
