"""A history of format 1 opens whole, is left alone by readers, and is upgraded by the next write."""

import json

import pytest

from ck_matrix import Project
from ck_matrix.history.file import reading, writing
from tests.history.nights import RELEASED, day, night, query, released_history, states


@pytest.fixture
def project(tiny):
    project = Project.open(tiny)
    released_history(project)
    return project


def upgrade(project):
    with writing(project.root / "reports" / "history.sqlite", "command"):
        pass


def narrowed(new, old):
    """`new`, without the keys that `old` does not have."""
    if isinstance(old, dict):
        return {key: narrowed(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [narrowed(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_it_shows_what_the_first_release_showed(cli, project, is_upgraded):
    if is_upgraded:
        upgrade(project)
    expected = json.loads((RELEASED / "overview.json").read_text())
    # The one intended difference: the run of a named target no longer verifies its cell.
    [norm] = (cell for cell in expected["cells"] if cell["op"] == "norm")
    norm["provisional"], norm["verified"] = norm["verified"], {"run": expected["runs"][-1], "place": "host"}
    shown = json.loads(cli("history", "--date", day(3), "--format", "json", root=project.root).stdout)
    assert narrowed(shown, expected) == expected


def test_its_sentinels_and_failures_lead_the_next_plan(project):
    plan = project.sample(history=True, budget=30, date=day(4))
    assert plan.reasons == json.loads((RELEASED / "priorities.json").read_text())


def test_its_timings_are_there(project):
    [target] = project.plan_of(["command:scan:forward:double:lanes=2,unroll=2"]).targets
    with reading(project.root / "reports" / "history.sqlite", "command") as store:
        timings = [outcome.timings for outcome in store.outcomes(target)]
    assert timings == 4 * [{"length=12": {"latency_ms": pytest.approx(12, rel=1e-3)}}]


def test_reading_changes_nothing(project):
    path = project.root / "reports" / "history.sqlite"
    before = path.read_bytes()
    project.history()
    project.sample(history=True, time_budget=60)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_next_run_upgrades_it_and_ends_its_failures(project):
    fixed = night(project, 4, started="2999-01-01T00:00:00.000+00:00").fixed
    assert query(project.root, "PRAGMA user_version") == [(2,)]
    assert query(project.root, "PRAGMA integrity_check") == [("ok",)]
    assert [group.targets for group in fixed] == [4, 2]
    assert len(project.history().nights) == 5


def test_a_write_that_fails_leaves_it_in_format_1(project):
    path = project.root / "reports" / "history.sqlite"
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), writing(path, "command"):
        raise KeyboardInterrupt
    assert path.read_bytes() == before


def test_failures_that_a_wrong_clock_hid_come_back(project):
    # This is how format 1 stood when the first night, which passed everything, claimed the year 2999.
    query(project.root, "UPDATE run SET started = '2999-01-01T00:00:00.000+00:00' WHERE id = 1")
    query(project.root, "UPDATE failure SET ended_by = 1, ended_as = 'mended' WHERE ended_by IS NULL")
    assert sum(entry.failing for entry in states(project).values()) == 6
