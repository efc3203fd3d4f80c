-- `ticket` is a `Ticket` as JSON. The columns before it are copies of its fields, for searching.
CREATE TABLE tickets (
    position INTEGER PRIMARY KEY,
    run TEXT NOT NULL UNIQUE,
    repo TEXT NOT NULL,
    submitter TEXT NOT NULL,
    title TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    needs_a_person INTEGER NOT NULL DEFAULT 0,
    issue INTEGER,
    pull INTEGER,
    delivery_due INTEGER,
    -- Rises with each change to any ticket.
    revision INTEGER NOT NULL DEFAULT 0,
    ticket TEXT NOT NULL DEFAULT ''
);
CREATE INDEX tickets_by_status ON tickets (status, position);
CREATE INDEX tickets_by_repo ON tickets (repo, position);
CREATE INDEX tickets_by_submitter ON tickets (submitter, position);
CREATE INDEX tickets_by_revision ON tickets (revision);
CREATE INDEX tickets_in_inboxes ON tickets (position) WHERE needs_a_person;
CREATE INDEX tickets_by_issue ON tickets (repo, issue) WHERE issue IS NOT NULL;
CREATE INDEX tickets_by_pull ON tickets (repo, pull) WHERE pull IS NOT NULL;
CREATE INDEX tickets_to_deliver ON tickets (delivery_due) WHERE delivery_due IS NOT NULL;

-- `work` is a `Work` as JSON. `request` is the digest of the request that came with the idempotency key.
CREATE TABLE work (run TEXT PRIMARY KEY REFERENCES tickets (run), key TEXT UNIQUE, request TEXT, work TEXT NOT NULL);

CREATE TABLE startup (
    run TEXT NOT NULL REFERENCES tickets (run),
    number INTEGER NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (run, number)
);

-- A secret is never stored, only its digest.
CREATE TABLE tokens (id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, token TEXT NOT NULL);
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,
    token TEXT NOT NULL REFERENCES tokens (id) ON DELETE CASCADE,
    expires INTEGER NOT NULL
);

-- `digest` is that of the signed body. `event` is cleared once there is an `outcome`.
CREATE TABLE webhooks (
    position INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    repo TEXT NOT NULL,
    event TEXT,
    due INTEGER,
    failures INTEGER NOT NULL DEFAULT 0,
    outcome TEXT
);
CREATE INDEX pending_webhooks ON webhooks (position) WHERE outcome IS NULL;
