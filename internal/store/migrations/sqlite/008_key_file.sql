-- One row, once a process has used the store with a key: see keyfile.go.
CREATE TABLE key_file (
    one         INTEGER PRIMARY KEY DEFAULT 1 CHECK (one = 1),
    fingerprint TEXT NOT NULL
) STRICT, WITHOUT ROWID;
