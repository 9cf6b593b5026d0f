-- The whole bodies of calls under `bodies: sealed`, encrypted: see sealed.go.
CREATE TABLE sealed_bodies (
    id  text COLLATE "C" PRIMARY KEY, -- the call's
    box bytea NOT NULL
) WITH (vacuum_truncate = false, toast.vacuum_truncate = false);
ALTER TABLE sealed_bodies ALTER box SET STORAGE EXTERNAL; -- it does not compress

ALTER TABLE retention ADD COLUMN sealed_ns bigint;
