DROP INDEX tickets_by_revision;
ALTER TABLE tickets DROP COLUMN revision;

ALTER TABLE tickets ADD COLUMN seen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tickets ADD COLUMN tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tickets ADD COLUMN cost REAL NOT NULL DEFAULT 0;
UPDATE tickets SET seen = ticket ->> 'seen', tokens = ticket ->> 'tokens', cost = coalesce(ticket ->> 'cost', 0);
