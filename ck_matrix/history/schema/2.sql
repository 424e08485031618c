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
