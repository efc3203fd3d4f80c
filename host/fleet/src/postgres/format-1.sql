-- Runs ----------------------------------------------------------------------------------------------------------------

-- Whoever may change a run holds the advisory lock (number, epoch), and names that epoch in each change. `turn` is that of
-- the last worker to claim it. `head` is its last record. A run with no anchor has not begun.
CREATE TABLE runs (
    number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL UNIQUE,
    created timestamptz NOT NULL DEFAULT now(),
    epoch integer NOT NULL DEFAULT 0,
    turn bigint NOT NULL DEFAULT 0,
    format integer NOT NULL DEFAULT 0,
    head bigint NOT NULL DEFAULT 0,
    anchor text,
    import_record text
) WITH (fillfactor = 70);

-- A record's hash is of its exact bytes, and those may hold a NUL, so `body` is not `jsonb`.
CREATE TABLE records (
    run integer NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq bigint NOT NULL CHECK (seq > 0),
    at bigint NOT NULL,
    kind smallint NOT NULL,
    body bytea NOT NULL,
    large_digest bytea,
    hash bytea NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE large_results (
    run integer NOT NULL REFERENCES runs ON DELETE CASCADE,
    digest bytea NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (run, digest)
);

-- `reply` is null until the command is settled.
CREATE TABLE commands (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run integer NOT NULL REFERENCES runs ON DELETE CASCADE,
    command text NOT NULL,
    reply text
);
CREATE INDEX commands_by_run ON commands (run);

-- `objects` is the ids of the git objects in the pack, 20 bytes each. Git has compressed `pack` already.
CREATE TABLE packs (digest bytea PRIMARY KEY, objects bytea NOT NULL, pack bytea NOT NULL);
ALTER TABLE packs ALTER pack SET STORAGE EXTERNAL;

-- A pack of the base holds files that the run began with, and other runs may share it.
CREATE TABLE run_packs (
    run integer NOT NULL REFERENCES runs ON DELETE CASCADE,
    pack bytea NOT NULL REFERENCES packs,
    is_of_base boolean NOT NULL,
    PRIMARY KEY (run, pack)
);
CREATE INDEX run_packs_by_pack ON run_packs (pack);

CREATE TABLE base_objects (object bytea PRIMARY KEY, pack bytea NOT NULL REFERENCES packs ON DELETE CASCADE);
CREATE INDEX base_objects_by_pack ON base_objects (pack);

CREATE TABLE components (digest text PRIMARY KEY, component bytea NOT NULL, last_stored timestamptz NOT NULL DEFAULT now());

-- The server ----------------------------------------------------------------------------------------------------------
-- From here to `webhooks`, the tables are those of the server's SQLite database, and the same queries read both.

CREATE TABLE tickets (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run text NOT NULL UNIQUE,
    repo text NOT NULL,
    submitter text NOT NULL,
    title text NOT NULL,
    status text NOT NULL DEFAULT 'queued',
    needs_a_person boolean NOT NULL DEFAULT false,
    issue bigint,
    pull bigint,
    delivery_due bigint,
    seen bigint NOT NULL DEFAULT 0,
    tokens bigint NOT NULL DEFAULT 0,
    cost double precision NOT NULL DEFAULT 0,
    ticket text NOT NULL DEFAULT ''
);
CREATE INDEX tickets_by_status ON tickets (status, position);
CREATE INDEX tickets_by_repo ON tickets (repo, position);
CREATE INDEX tickets_by_submitter ON tickets (submitter, position);
CREATE INDEX tickets_in_inboxes ON tickets (position) WHERE needs_a_person;
CREATE INDEX tickets_by_issue ON tickets (repo, issue) WHERE issue IS NOT NULL;
CREATE INDEX tickets_by_pull ON tickets (repo, pull) WHERE pull IS NOT NULL;
CREATE INDEX tickets_to_deliver ON tickets (delivery_due) WHERE delivery_due IS NOT NULL;

CREATE FUNCTION instr(text, text) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT strpos($1, $2)';

CREATE TABLE work (run text PRIMARY KEY REFERENCES tickets (run), key text UNIQUE, request text, work text NOT NULL);

CREATE TABLE startup (
    run text NOT NULL REFERENCES tickets (run),
    number bigint NOT NULL,
    message text NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE tokens (
    rowid bigint GENERATED ALWAYS AS IDENTITY,
    id text PRIMARY KEY,
    digest text NOT NULL UNIQUE,
    token text NOT NULL
);
CREATE TABLE sessions (
    digest text PRIMARY KEY,
    token text NOT NULL REFERENCES tokens ON DELETE CASCADE,
    expires bigint NOT NULL
);

CREATE TABLE webhooks (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest text NOT NULL UNIQUE,
    repo text NOT NULL,
    event text,
    due bigint,
    failures bigint NOT NULL DEFAULT 0,
    outcome text
);
CREATE INDEX pending_webhooks ON webhooks (position) WHERE outcome IS NULL;

-- Dispatching ---------------------------------------------------------------------------------------------------------

-- `settings` is a `SharedRepo` as JSON.
CREATE TABLE repos (name text PRIMARY KEY, settings text NOT NULL, task_queue text);

-- The tickets whose workflows have yet to be signalled. A row is committed together with the change that calls for it, so
-- that none is lost while Temporal or a server is away.
CREATE TABLE outbox (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL DEFAULT gen_random_uuid(),
    run text NOT NULL REFERENCES tickets (run)
);

CREATE FUNCTION add_to_outbox() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO remit.outbox (run) VALUES (NEW.run); RETURN NULL; END';
CREATE TRIGGER on_new AFTER INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION add_to_outbox();
CREATE TRIGGER on_queued AFTER UPDATE ON tickets FOR EACH ROW
    WHEN (NEW.status = 'queued' AND OLD.status <> 'queued') EXECUTE FUNCTION add_to_outbox();
-- The workflow of a ticket that has ended with no worker must end too.
CREATE TRIGGER on_ended AFTER UPDATE ON tickets FOR EACH ROW
    WHEN (NEW.status NOT IN ('queued', 'running', 'waiting') AND OLD.status IN ('queued', 'waiting'))
    EXECUTE FUNCTION add_to_outbox();
