-- The whole bodies of calls under `bodies: sealed`, encrypted: see sealed.go.
CREATE TABLE sealed_bodies (
    id  TEXT NOT NULL PRIMARY KEY, -- the call's
    box BLOB NOT NULL
);

ALTER TABLE retention ADD COLUMN sealed_ns INTEGER;
