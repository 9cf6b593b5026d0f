-- A row lives from an alert's firing until its resolution has been delivered.
CREATE TABLE alert_incidents (
    id        text COLLATE "C" PRIMARY KEY,
    alert     text NOT NULL, -- a keyed digest of its name and webhook
    subject   text NOT NULL,
    details   text NOT NULL, -- JSON
    fired     bigint NOT NULL,
    resolved  bigint NOT NULL, -- 0 while it is firing
    announced boolean NOT NULL -- once the firing has been delivered
);
CREATE UNIQUE INDEX alert_incidents_firing ON alert_incidents (alert, subject) WHERE resolved = 0;
CREATE INDEX tools_changed ON tools (changed_at) WHERE changed_at > 0;
