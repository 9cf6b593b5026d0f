-- The shop's starting data. All of it is made up.

CREATE TABLE customers (
    id    INTEGER PRIMARY KEY,
    name  TEXT NOT NULL,
    email TEXT NOT NULL UNIQUE
);

CREATE TABLE orders (
    id          INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    status      TEXT NOT NULL,
    total_cents INTEGER NOT NULL
);

INSERT INTO customers (id, name, email) VALUES
    (1, 'Alice Example',   'alice@example.com'),
    (2, 'Bob Sample',      'bob@example.com'),
    (3, 'Carol Test',      'carol@example.com'),
    (4, 'Dan Placeholder', 'dan@example.com'),
    (5, 'Erin Demo',       'erin@example.com');

INSERT INTO orders (id, customer_id, status, total_cents) VALUES
    (1, 1, 'paid',       4200),
    (2, 1, 'shipped',    1850),
    (3, 2, 'paid',       9900),
    (4, 3, 'pending',     725),
    (5, 3, 'paid',      15000),
    (6, 4, 'cancelled',  3100),
    (7, 5, 'pending',    6480),
    (8, 5, 'paid',       1299);
