-- A row lives from an alert's firing until its resolution has been delivered.
CREATE TABLE alert_incidents (
    id        TEXT PRIMARY KEY,
    alert     TEXT NOT NULL, -- a keyed digest of its name and webhook
    subject   TEXT NOT NULL,
    details   TEXT NOT NULL, -- JSON
    fired     INTEGER NOT NULL,
    resolved  INTEGER NOT NULL, -- 0 while it is firing
    announced INTEGER NOT NULL  -- 1 once the firing has been delivered
);
CREATE UNIQUE INDEX alert_incidents_firing ON alert_incidents (alert, subject) WHERE resolved = 0;
CREATE INDEX tools_changed ON tools (changed_at) WHERE changed_at > 0;
