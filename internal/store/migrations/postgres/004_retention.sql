CREATE TABLE leases (
    name       text PRIMARY KEY,
    holder     text NOT NULL,
    expires_ms bigint NOT NULL
);

-- One row. NULL is a setting that no configuration has named.
CREATE TABLE retention (
    one         boolean PRIMARY KEY DEFAULT true CHECK (one),
    age_ns      bigint,
    max_size    bigint,
    archive     text,
    size_due_ms bigint NOT NULL
);
INSERT INTO retention (size_due_ms) VALUES (0);

-- Make pruned rows' space reusable once they are 2% of a table, not 20%. New
-- rows will fill it, so never take the exclusive lock that giving it back needs.
ALTER TABLE calls SET (
    autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false,
    toast.autovacuum_vacuum_scale_factor = 0.02, toast.vacuum_truncate = false
);
ALTER TABLE call_terms SET (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
