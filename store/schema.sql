-- Format 1. Times and latencies are in microseconds.

-- Narrow, so that a filter can scan it. A delivery's bytes are in pieces.
CREATE TABLE deliveries (
    id                INTEGER PRIMARY KEY,
    received_at       INTEGER NOT NULL,
    provider          TEXT NOT NULL,
    event_type        TEXT NOT NULL,
    endpoint_id       INTEGER NOT NULL,           -- 0: none
    signature         TEXT NOT NULL,              -- the latest verdict
    stale             INTEGER NOT NULL,           -- it failed on its timestamp alone
    state             TEXT NOT NULL,
    status            INTEGER NOT NULL DEFAULT 0, -- of the deciding attempt; 0: no answer
    latency           INTEGER NOT NULL DEFAULT 0,
    repeats           INTEGER NOT NULL,           -- the first delivery with this event id; 0: this one
    conflict          INTEGER NOT NULL,           -- that one had another body
    deciding_attempt  INTEGER NOT NULL DEFAULT 0,
    acknowledged_by   TEXT NOT NULL,
    next_attempt_at   INTEGER,                    -- NULL: none is owed; 0: in line for the handler
    resets            INTEGER NOT NULL DEFAULT 0,
    retries           INTEGER NOT NULL DEFAULT 0,
    revision          INTEGER NOT NULL DEFAULT 0, -- rises with each change of progress
    target            TEXT NOT NULL,
    arrival_signature TEXT NOT NULL,
    searched          INTEGER NOT NULL,           -- the latest verdict has its findings
    source            TEXT NOT NULL,
    handover          BLOB,
    origin            TEXT NOT NULL,
    prefix            TEXT NOT NULL,
    head_size         INTEGER NOT NULL,
    body_size         INTEGER NOT NULL,
    event_id          TEXT NOT NULL,
    event_key         INTEGER NOT NULL,           -- 0: no event id
    body_hash         INTEGER NOT NULL,
    detail            TEXT                        -- JSON
);
CREATE UNIQUE INDEX handovers ON deliveries (handover) WHERE handover IS NOT NULL;
CREATE INDEX owed ON deliveries (next_attempt_at, endpoint_id) WHERE next_attempt_at IS NOT NULL;

-- The tables below key a delivery's rows by (its id << bits) + n, which needs no second index.
CREATE TABLE pieces (
    id   INTEGER PRIMARY KEY, -- 8 bits
    data BLOB NOT NULL        -- piece 0 is plain, and holds the head; the others are Snappy blocks
);
CREATE TABLE attempts (
    id        INTEGER PRIMARY KEY, -- 24 bits: the attempt's number
    kind      TEXT NOT NULL,
    queued_at INTEGER NOT NULL,
    latency   INTEGER NOT NULL,
    status    INTEGER NOT NULL,
    target    TEXT NOT NULL,
    detail    TEXT,                -- JSON, with the patches
    answer    BLOB
);
CREATE TABLE findings (
    id   INTEGER PRIMARY KEY, -- 2 bits: which set
    list TEXT NOT NULL        -- JSON
);

-- The first delivery of each event id, for deliveries up to the counter events_through.
CREATE TABLE events (
    key         INTEGER PRIMARY KEY,
    delivery_id INTEGER NOT NULL,
    body_hash   INTEGER NOT NULL,
    received_at INTEGER NOT NULL
);

-- What the guard has let through.
CREATE TABLE claims (
    key         TEXT PRIMARY KEY,
    value       TEXT NOT NULL,
    delivery_id INTEGER NOT NULL,
    claimed_at  INTEGER NOT NULL
) WITHOUT ROWID;

-- Counts for full blocks of deliveries. Derived: a block without rows here is scanned instead.
CREATE TABLE tallies (
    block       INTEGER NOT NULL,
    provider    TEXT NOT NULL,
    event_type  TEXT NOT NULL,
    endpoint_id INTEGER NOT NULL,
    signature   TEXT NOT NULL,
    stale       INTEGER NOT NULL,
    state       TEXT NOT NULL,
    deciding_attempt INTEGER NOT NULL, -- here 0 or 1, as is repeats
    status      INTEGER NOT NULL,
    repeats     INTEGER NOT NULL,
    conflict    INTEGER NOT NULL,
    latency     INTEGER NOT NULL,
    count       INTEGER NOT NULL
);
CREATE INDEX tallies_by_block ON tallies (block);
CREATE TABLE blocks (
    block    INTEGER PRIMARY KEY,
    earliest INTEGER NOT NULL,
    latest   INTEGER NOT NULL
);

CREATE TABLE endpoints (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    name   TEXT NOT NULL UNIQUE,
    detail TEXT NOT NULL -- JSON
);

-- Deliveries that a command changed, for a listener in another process to show.
CREATE TABLE journal (
    seq         INTEGER PRIMARY KEY,
    delivery_id INTEGER NOT NULL
);

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE counters (
    last_pruned_id INTEGER NOT NULL, -- so that no id is used twice
    events_through INTEGER NOT NULL
);
INSERT INTO counters VALUES (0, 0)
