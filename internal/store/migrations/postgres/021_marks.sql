CREATE TABLE marks (
    workspace    text NOT NULL,
    holder       text NOT NULL,
    name         text NOT NULL,
    call_id      text NOT NULL,
    server       text NOT NULL,
    tool         bytea NOT NULL,
    since        bigint NOT NULL,
    expires      bigint NOT NULL,
    grants_until bigint NOT NULL, -- the expiry that the latest successful call gave, or 0
    PRIMARY KEY (workspace, holder, name)
);
CREATE INDEX marks_expires ON marks (workspace, expires);

ALTER TABLE approvals ADD COLUMN holder text NOT NULL DEFAULT '';
