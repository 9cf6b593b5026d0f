-- One row, once a node has started: see keyfile.go.
CREATE TABLE key_file (
    one         boolean PRIMARY KEY DEFAULT true CHECK (one),
    fingerprint text NOT NULL
);
