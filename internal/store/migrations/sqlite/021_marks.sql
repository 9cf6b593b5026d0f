CREATE TABLE marks (
    workspace    TEXT NOT NULL,
    holder       TEXT NOT NULL,
    name         TEXT NOT NULL,
    call_id      TEXT NOT NULL,
    server       TEXT NOT NULL,
    tool         BLOB NOT NULL,
    since        INTEGER NOT NULL,
    expires      INTEGER NOT NULL,
    grants_until INTEGER NOT NULL, -- the expiry that the latest successful call gave, or 0
    PRIMARY KEY (workspace, holder, name)
) WITHOUT ROWID;
CREATE INDEX marks_expires ON marks (workspace, expires);

ALTER TABLE approvals ADD COLUMN holder TEXT NOT NULL DEFAULT '';
