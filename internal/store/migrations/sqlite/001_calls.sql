CREATE TABLE calls (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT, -- the order of storing
    id        TEXT NOT NULL UNIQUE,              -- the order of arrival
    fields    BLOB NOT NULL,                     -- see fields.go
    arguments BLOB,
    result    BLOB
);

-- The index of the calls: see terms.go.
CREATE TABLE call_terms (
    part INTEGER NOT NULL,
    term INTEGER NOT NULL,
    ms   INTEGER NOT NULL,
    PRIMARY KEY (part, term, ms)
) WITHOUT ROWID;

CREATE TABLE call_parts (
    part     INTEGER PRIMARY KEY,
    entries  INTEGER NOT NULL,
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL
);
