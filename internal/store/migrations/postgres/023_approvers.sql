ALTER TABLE approvals ADD COLUMN quorum text NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE approvals ADD COLUMN votes text NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE approvals ADD COLUMN waits_until bigint NOT NULL DEFAULT 0; -- a lease, which a held call renews
ALTER TABLE approvals ADD COLUMN refused text NOT NULL DEFAULT ''; -- the code with which the last held call ended
ALTER TABLE approvals ADD COLUMN used_by text NOT NULL DEFAULT ''; -- the call that spent it
CREATE INDEX approvals_spent ON approvals (input_digest, id) WHERE state = 'spent';

CREATE TABLE key_renames (
    id      text NOT NULL,
    renamed bigint NOT NULL,
    was     text NOT NULL
);
CREATE INDEX key_renames_id ON key_renames (id, renamed);
