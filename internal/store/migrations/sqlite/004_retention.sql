CREATE TABLE leases (
    name       TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    expires_ms INTEGER NOT NULL
) WITHOUT ROWID;

-- One row. NULL is a setting that no configuration has named.
CREATE TABLE retention (
    age_ns      INTEGER,
    max_size    INTEGER,
    archive     TEXT,
    size_due_ms INTEGER NOT NULL
);
INSERT INTO retention (size_due_ms) VALUES (0);
