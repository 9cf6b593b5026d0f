CREATE TABLE audit_entries (
    workspace TEXT NOT NULL,
    idx       INTEGER NOT NULL,
    topic     TEXT NOT NULL, -- the call's id, or what a policy is for
    entry     TEXT NOT NULL, -- the bytes that are hashed and exported
    PRIMARY KEY (workspace, idx)
) STRICT, WITHOUT ROWID;

-- Call ids are time-ordered, so this index grows at its end.
CREATE INDEX audit_entries_topic ON audit_entries (workspace, topic, idx);

-- Appends continue from here, so a deleted tail leaves a gap that shows.
CREATE TABLE audit_heads (
    workspace TEXT PRIMARY KEY,
    size      INTEGER NOT NULL,
    hash      BLOB NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER audit_entries_no_update BEFORE UPDATE ON audit_entries
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;

CREATE TRIGGER audit_entries_no_delete BEFORE DELETE ON audit_entries
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
