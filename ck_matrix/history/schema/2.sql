-- Format 2: the order of runs no longer rests on their own clocks, and uncommitted changes are recorded.
ALTER TABLE run ADD COLUMN uncommitted INTEGER NOT NULL DEFAULT 0;
-- When the run started, but no later than when it was recorded.
ALTER TABLE run ADD COLUMN moment TEXT NOT NULL DEFAULT '';
-- The run's place among those of its back end, from 0. Nothing else orders runs.
ALTER TABLE run ADD COLUMN position INTEGER NOT NULL DEFAULT 0;
UPDATE run SET moment = started, position = (
    SELECT count(*) FROM run AS earlier
    WHERE earlier.backend = run.backend AND (earlier.started, earlier.run_id) < (run.started, run.run_id)
);
DROP INDEX batch_by_run;
CREATE INDEX batch_by_run ON batch (run, cell);
CREATE TABLE unjudged (  -- ops that a night timed, with too few earlier timings to judge their speed
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    op TEXT NOT NULL,
    place TEXT NOT NULL,
    earlier_runs INTEGER NOT NULL
);
CREATE TABLE file_set (  -- each distinct set of source files, once
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    names BLOB NOT NULL  -- a JSON list, compressed
);
CREATE TABLE build_files (  -- the files behind one night's builds in one cell
    run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    cell INTEGER NOT NULL REFERENCES cell,
    targets BLOB NOT NULL,  -- rows of (target, the set that its build read, the set in its code or 0)
    PRIMARY KEY (run, cell)
);
