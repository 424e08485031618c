"""A run that is cut short is red, unless the time limit did it."""

import signal
import time

import pytest
from junitparser import JUnitXml

from ck_matrix import Project, Results
from tests.run.roots import cut_journal, run_all, script_root

# The first target to start passes, and the next hangs for as long as `hold` exists.
SECOND_HANGS = "mkdir ../first || { [ -e ../hold ] && { echo $$ > ../hanging; exec sleep 600; }; }; exit 0"


@pytest.fixture
def hanging_run(root, night, tmp_path, processes):
    """Shard 1 of 2, of which one target has passed and one hangs."""
    Project.open(script_root(root, SECOND_HANGS, targets=4)).sample("weekly").save(tmp_path / "plan.json")
    (tmp_path / "hold").touch()
    words = ["run", tmp_path / "plan.json", "--shard", "1/2", "--out", night, "-j", "1"]
    run = processes.start("--root", root, *words)
    processes.wait_until(lambda: (tmp_path / "hanging").exists() and (tmp_path / "hanging").read_text())
    processes.wait_until(lambda: '"passed"' in (night / "journal.jsonl").read_text())
    (tmp_path / "hold").unlink()
    return run


def test_a_signal_that_reaches_the_test_before_the_run_blames_no_target(
    hanging_run, night, tmp_path, processes
):
    (test,) = (process for process in processes.alive() if process.info["cmdline"] == ["sleep", "600"])
    test.send_signal(signal.SIGTERM)
    time.sleep(0.15)  # long enough for the result to reach the run, which waits half a second for a signal
    hanging_run.send_signal(signal.SIGTERM)
    assert hanging_run.wait() == 1
    assert Results.load(night).counts == {"passed": 1, "skipped": 1}


def test_a_signal_to_the_test_alone_is_a_crash(root):
    assert run_all(script_root(root, "kill -TERM $$")).counts == {"crashed": 1}


def test_a_killed_shard_makes_the_whole_red_beside_one_that_ran_out_of_time(
    hanging_run, root, night, tmp_path
):
    hanging_run.terminate()
    hanging_run.wait()
    run_all(root, tmp_path / "slow", shard=(2, 2))
    cut_journal(tmp_path / "slow", results=1)
    assert run_all(root, tmp_path / "slow", shard=(2, 2), resume=True, max_seconds=0).ok
    for parts in ([night, tmp_path / "slow"], [tmp_path / "slow", night]):
        merged = Project.open(root).merge(parts, tmp_path / "all")
        assert merged.counts == {"passed": 2, "skipped": 2}
        assert not merged.ok
    assert JUnitXml.fromfile(str(tmp_path / "all" / "junit.xml")).errors == 1


def test_shards_that_only_ran_out_of_time_merge_to_green(root, tmp_path):
    script_root(root, targets=4)
    for index in (1, 2):
        run_all(root, tmp_path / str(index), shard=(index, 2))
        cut_journal(tmp_path / str(index), results=1)
        run_all(root, tmp_path / str(index), shard=(index, 2), resume=True, max_seconds=0)
    merged = Project.open(root).merge([tmp_path / "1", tmp_path / "2"], tmp_path / "all")
    assert merged.partial
    assert merged.ok
