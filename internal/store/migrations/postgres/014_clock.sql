-- One row: what the wall clock has been seen to do. See clock.go. It starts from the newest call.
CREATE TABLE clock (
    one         boolean PRIMARY KEY DEFAULT true CHECK (one),
    wall_ms     bigint NOT NULL,
    boot        text NOT NULL DEFAULT '',
    uptime_ns   bigint NOT NULL DEFAULT 0,
    doubt_ns    bigint NOT NULL DEFAULT 0,
    step_ns     bigint NOT NULL DEFAULT 0,
    on_trial_ns bigint NOT NULL DEFAULT 0,
    lasted_ns   bigint NOT NULL DEFAULT 0
);
INSERT INTO clock (wall_ms) SELECT least(max(last_ms), CAST(extract(epoch FROM now()) * 1000 AS bigint)) FROM call_parts;

-- The ids that a clock gave out while it was behind, and when that really was.
CREATE TABLE backdated (
    first_id text COLLATE "C" PRIMARY KEY,
    last_id  text COLLATE "C" NOT NULL,
    real_ms  bigint NOT NULL
);

ALTER TABLE leases ADD COLUMN term_ms bigint NOT NULL DEFAULT 30000;
