-- Format 1. A new history gets this file and then each later one, just as an old history is upgraded.
-- A night has tens of thousands of results and several times as many timings, so those are packed arrays,
-- one for each cell. What people ask about (runs, cells, counts, failures) stands in plain rows.
CREATE TABLE run (
    id INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL UNIQUE,
    backend TEXT NOT NULL,
    tier TEXT NOT NULL,
    date TEXT NOT NULL,  -- that of the plan
    started TEXT NOT NULL,  -- by the clock of the machine that ran it
    revision TEXT,  -- the commit under test
    is_night INTEGER NOT NULL,
    stopped TEXT,  -- why the run is partial
    pace REAL  -- seconds of work done in a second of the clock
);
CREATE TABLE merged (  -- the shards that a run stands for
    part TEXT PRIMARY KEY,
    whole TEXT NOT NULL
);
CREATE TABLE word (  -- NAME=VALUE pairs, statuses, signatures and problems, which arrays name by number
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL UNIQUE
);
CREATE TABLE cell (
    id INTEGER PRIMARY KEY,
    backend TEXT NOT NULL,
    op TEXT NOT NULL,
    coordinates TEXT NOT NULL,
    targets BLOB NOT NULL,  -- a row for each target ever tried: the words of its id, then zeros
    UNIQUE (backend, op, coordinates)
);
CREATE TABLE batch (  -- the results of one run in one cell and one place
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    cell INTEGER NOT NULL REFERENCES cell,
    place TEXT NOT NULL,  -- empty where nothing ran
    tried INTEGER NOT NULL,
    passed INTEGER NOT NULL,
    verified INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    compiled INTEGER NOT NULL,
    build_seconds REAL NOT NULL,
    run_seconds REAL NOT NULL
);
CREATE INDEX batch_by_run ON batch (run);
CREATE TABLE detail (
    batch INTEGER PRIMARY KEY REFERENCES batch ON DELETE CASCADE,
    outcomes BLOB NOT NULL,  -- rows of (target, status, signature)
    timings BLOB NOT NULL  -- rows of (target, problem, slowness)
);
CREATE TABLE failure (  -- a target, from the first night on which it failed to the first on which it did not
    id INTEGER PRIMARY KEY,
    cell INTEGER NOT NULL REFERENCES cell,
    target INTEGER NOT NULL,
    place TEXT NOT NULL,
    signature INTEGER NOT NULL REFERENCES word,
    first_run INTEGER NOT NULL,
    ended_by INTEGER,
    ended_as TEXT  -- mended, quarantined, or changed into another failure
);
CREATE INDEX failure_by_end ON failure (ended_by);
CREATE TABLE sentinel (
    id INTEGER PRIMARY KEY,
    cell INTEGER NOT NULL REFERENCES cell,
    target INTEGER NOT NULL,
    UNIQUE (cell, target)
);
CREATE TABLE slowdown (
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    op TEXT NOT NULL,
    subject TEXT NOT NULL,
    place TEXT NOT NULL,
    timings INTEGER NOT NULL,
    change REAL NOT NULL,
    noise REAL NOT NULL
);
CREATE TABLE coverage (  -- the shares covered in the days up to a night
    backend TEXT NOT NULL,
    date TEXT NOT NULL,
    targets REAL NOT NULL,
    pairs REAL NOT NULL,
    PRIMARY KEY (backend, date)
);
