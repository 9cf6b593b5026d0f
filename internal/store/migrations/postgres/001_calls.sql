CREATE TABLE calls (
    seq       bigint GENERATED ALWAYS AS IDENTITY UNIQUE, -- the order of storing
    id        text COLLATE "C" PRIMARY KEY,               -- the order of arrival
    fields    bytea NOT NULL,                             -- see fields.go
    arguments bytea,
    result    bytea
);

-- The index of the calls: see terms.go.
CREATE TABLE call_terms (
    part bigint NOT NULL,
    term bigint NOT NULL,
    ms   bigint NOT NULL,
    PRIMARY KEY (part, term, ms)
);

CREATE TABLE call_parts (
    part     bigint PRIMARY KEY,
    entries  bigint NOT NULL,
    first_ms bigint NOT NULL,
    last_ms  bigint NOT NULL
);
