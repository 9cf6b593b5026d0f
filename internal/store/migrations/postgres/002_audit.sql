CREATE TABLE audit_entries (
    workspace text COLLATE "C" NOT NULL,
    idx       bigint NOT NULL,
    topic     text COLLATE "C" NOT NULL, -- the call's id, or what a policy is for
    entry     text NOT NULL,             -- the bytes that are hashed and exported; jsonb would alter them
    PRIMARY KEY (workspace, idx)
);

-- Call ids are time-ordered, so this index grows at its end.
CREATE INDEX audit_entries_topic ON audit_entries (workspace, topic, idx);

-- Appends continue from here, so a deleted tail leaves a gap that shows.
CREATE TABLE audit_heads (
    workspace text COLLATE "C" PRIMARY KEY,
    size      bigint NOT NULL,
    hash      bytea NOT NULL
);

CREATE FUNCTION audit_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE EXCEPTION 'the audit trail is append-only'; END
$$;

CREATE TRIGGER audit_entries_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_entries
FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
