"""Neither a wrong clock nor code that is in no commit makes the history greener than the truth."""

import dataclasses
import json
import random

import pytest

from ck_matrix import Project, Result
from ck_matrix.history import file
from tests.helpers import edit
from tests.history.nights import day, night, passing, states, wrong

CELL = "norm single"
FUTURE = "2999-01-01T00:00:00.000+00:00"


@pytest.fixture
def project(tiny):
    return Project.open(tiny)


@pytest.fixture
def plan(project):
    return project.sample(budget=1, where={"op": "norm"})


@pytest.fixture
def set_clock(monkeypatch):
    """Sets the clock of the machine that records."""
    return lambda time: monkeypatch.setattr(file, "_now", lambda: time)


def evening(number):
    return f"{day(number)}T20:00:00.000+00:00"


@pytest.mark.parametrize("recorded_at", [evening(0), FUTURE], ids=["by a right clock", "by the wrong clock"])
def test_a_run_from_the_future_hides_no_later_failure(project, plan, set_clock, recorded_at):
    set_clock(recorded_at)
    night(project, 0, passing, plan, started=FUTURE, run_id="ahead")
    set_clock(evening(1))
    night(project, 1, wrong, plan)
    assert states(project)[CELL].state == "failing"
    assert project.history().nights[0].started == FUTURE

    set_clock(max(recorded_at, evening(2)))
    night(project, 0, passing, plan, started=FUTURE, run_id="ahead")  # as `--resume` records it again
    assert states(project)[CELL].state == "failing"


def test_a_failure_from_the_future_can_be_fixed(project, plan, set_clock):
    set_clock(FUTURE)
    night(project, 0, wrong, plan, started=FUTURE)
    set_clock(evening(1))
    night(project, 1, passing, plan)
    assert states(project)[CELL].state == "verified"


@pytest.mark.parametrize("seed", range(5))
def test_runs_keep_their_true_order_whichever_clocks_are_far_ahead(project, plan, set_clock, seed):
    draw = random.Random(seed)
    for number in range(10):
        is_ahead = draw.random() < 0.4
        started = f"{2100 + 10 * number}-01-01T00:00:00.000+00:00" if is_ahead else evening(number)
        set_clock(draw.choice([started, evening(number)]))
        judge = draw.choice([passing, wrong])
        night(project, number, judge, plan, started=started)
        assert states(project)[CELL].failing == (judge is wrong)
    assert [run.commit for run in project.history().nights] == [f"commit{number}" for number in range(10)]


def test_a_clock_that_is_behind_hides_no_failure_either(project, plan, set_clock):
    night(project, 0, passing, plan)
    set_clock("1970-01-01T00:10:00.000+00:00")
    night(project, 1, wrong, plan, started="1970-01-01T00:00:00.000+00:00")
    assert states(project)[CELL].state == "failing"


def crashing(target):
    return Result(target, "crashed", "host")


def skipping(target):
    return Result(target, "skipped", "host", error="The test skipped itself.")


@pytest.mark.parametrize(
    ("nights", "first_bad"),
    [
        ([(wrong, False), (passing, True)], "2026-01-01 (commit0)"),
        ([(wrong, False), (crashing, True), (passing, True)], "2026-01-01 (commit0)"),
        ([(wrong, False), (wrong, True), (passing, False)], "None"),
        ([(passing, False), (wrong, True)], "2026-01-02 (commit1 with uncommitted changes)"),
        ([(wrong, True), (passing, True)], "None"),
        ([(wrong, True), (passing, False)], "None"),
        ([(wrong, True), (wrong, False), (passing, True)], "2026-01-02 (commit1)"),
        ([(wrong, False), (skipping, False)], "2026-01-01 (commit0)"),
    ],
)
def test_only_committed_code_that_ran_clears_a_commit(project, plan, nights, first_bad):
    for number, (judge, uncommitted) in enumerate(nights):
        night(project, number, judge, plan, uncommitted=uncommitted)
    assert str(states(project)[CELL].first_bad) == first_bad


def test_a_pass_of_uncommitted_code_verifies_nothing(cli, project, plan):
    night(project, 0, passing, plan, uncommitted=True)
    assert states(project)[CELL].state == "provisional"
    assert "from 2026-01-01 (commit0 with uncommitted changes)" in cli("history", root=project.root).stdout
    [run] = json.loads(cli("history", "--format", "json", root=project.root).stdout)["runs"]
    assert run["uncommitted"] is True


@pytest.mark.parametrize("tier", ["named", "review"])
def test_other_runs_than_nights_move_no_verification_and_end_no_failure(tiny, plan, tier):
    edit(tiny / "sampling" / "tiers.yaml", "tiers:\n", "tiers:\n  review: {method: changed}\n")
    project = Project.open(tiny)
    night(project, 0, passing, plan)
    night(project, 1, wrong, plan)
    night(project, 2, passing, dataclasses.replace(plan, tier=tier))
    entry = states(project)[CELL]
    assert entry.state == "failing"
    assert entry.verified.run.commit == "commit0"
    assert entry.provisional.run.commit == "commit2"
