"""What the store says of one target."""

import pytest

from ck_matrix import Result
from ck_matrix.api.history import history_path
from ck_matrix.history.failures import commit_range
from ck_matrix.history.file import reading
from tests.history.nights import night, passing, with_devices, wrong

TARGET = "command:scan:forward:double:lanes=2,unroll=4"


@pytest.fixture
def project(tiny):
    project = with_devices(tiny)
    night(project, 0, lambda target: passing(target, "card", latency_ms=2.5))
    night(project, 1, lambda target: passing(target, "interpreter", verified=False))
    night(project, 2, lambda target: passing(target, "card", tflops=80), uncommitted=True)
    night(project, 3, lambda target: Result(target, "built"))
    for number in (4, 5):
        night(
            project,
            number,
            lambda target: wrong(target, place="card") if target.id == TARGET else passing(target),
        )
    return project


@pytest.fixture
def store(project):
    with reading(history_path(project), "command") as store:
        yield store


@pytest.fixture
def target(project):
    return project.plan_of([TARGET]).targets[0]


def test_its_outcomes_come_with_their_commit_place_and_timings(store, target):
    outcomes = store.outcomes(target)
    assert [outcome.run.commit for outcome in outcomes] == [f"commit{number}" for number in range(6)]
    assert [outcome.status for outcome in outcomes] == ["passed"] * 3 + ["built", "wrong", "wrong"]
    assert [outcome.place for outcome in outcomes] == ["card", "interpreter", "card", "", "card", "card"]
    assert [outcome.verified for outcome in outcomes] == [True, False, True, False, False, False]
    assert outcomes[0].timings == {"n=1": {"latency_ms": pytest.approx(2.5, rel=1e-3)}}
    assert outcomes[2].timings == {"n=1": {"tflops": pytest.approx(80, rel=1e-3)}}
    assert outcomes[5].signature == "wrong: mismatch"


def test_its_last_pass_is_of_committed_code(store, target):
    assert store.last_pass(target).run.commit == "commit1"


def test_its_last_good_commit_passed_where_it_now_fails(store, target):
    last_good, first_bad = commit_range(store, target)
    assert last_good.commit == "commit0"
    assert first_bad.commit == "commit4"


def test_a_target_that_passes_has_no_open_failure(project, store):
    [healthy] = project.plan_of([TARGET.replace("unroll=4", "unroll=2")]).targets
    assert commit_range(store, healthy) is None


@pytest.mark.parametrize(
    "target_id", [TARGET.replace("lanes=2", "lanes=77"), "command:sum:forward:half:lanes=1,unroll=1"]
)
def test_a_target_that_never_ran_has_no_past(project, store, target_id):
    [stranger] = project.plan_of([target_id]).targets
    assert store.outcomes(stranger) == []
    assert store.last_pass(stranger) is None
    assert store.open_failure(stranger) is None
