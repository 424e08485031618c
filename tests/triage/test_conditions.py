"""Planted faults, with results made up by a function in place of builds."""

import itertools
import random

import pytest

from benchmarks.triage import OP, Testbed, faults_of_one_op
from ck_matrix import Project, Result
from ck_matrix.model.signatures import signature
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.triage.conditions import value_of
from ck_matrix.triage.grouping import triage
from ck_matrix.triage.quarantine import entries_yaml
from tests.helpers import REPO, edit
from tests.history.nights import day, with_devices
from tests.triage.helpers import conditions_of, judging, passing, quarantined_by, wrong


@pytest.fixture
def project(tiny):
    modes = "      mode: [plain, \"it's: #1\", 'a\\b', 'yes']\n"
    edit(tiny / "matrix" / "matrix.yaml", "      unroll:", f"{modes}      unroll:")
    return Project.open(tiny)


@pytest.mark.parametrize(
    ("fault", "conditions"),
    [
        (lambda lanes, fused, **_: lanes >= 4 and fused, ["fused=true and lanes>=4"]),
        (lambda lanes, mode, **_: lanes <= 2 and mode != "plain", ["lanes<=2 and mode!=plain"]),
        (
            lambda lanes, mode, **_: lanes in (1, 4) and mode in ("it's: #1", "a\\b"),
            ["lanes in (1, 4) and mode in (a\\b, it's: #1)"],
        ),
        (lambda op, unroll, **_: op == "scan" and unroll == 2, ["op=scan and unroll=2"]),
        (
            lambda precision, mode, **_: precision == "double" and mode == "yes",
            ["precision=double and mode=yes"],
        ),
        (lambda order="", **_: order == "backward", ["order=backward"]),
        (
            lambda lanes, unroll, mode, **_: lanes == 1 or (unroll, mode) == (4, "yes"),
            ["lanes=1", "mode=yes and unroll=4"],
        ),
    ],
)
def test_the_pasted_entry_covers_exactly_the_failing_targets(project, fault, conditions):
    run = judging(fault)
    groups = triage(project.resolver(), run(project.sample(date=day(0), budget=40).targets), run)
    assert conditions_of(groups) == conditions
    assert all(group.is_settled for group in groups)
    assert quarantined_by(project, groups) == {
        result.target.id for result in run(project.targets()) if result.failed
    }


def test_no_smaller_condition_separates(project):
    names = ["op", "precision", "fused", "lanes", "mode", "unroll", "order"]
    everything, resolver = list(project.targets()), project.resolver()
    for seed in range(40):
        draw = random.Random(seed)
        failure, *passes = draw.sample(everything, 30)
        [group] = triage(resolver, [wrong(failure), *map(passing, passes)])
        usable = [name for name in names if value_of(failure, name) is not None]
        smallest = next(
            size
            for size in range(8)
            for chosen in itertools.combinations(usable, size)
            if not any(
                all(value_of(target, name) == value_of(failure, name) for name in chosen) for target in passes
            )
        )
        assert len(group.condition.clauses) == smallest
        for condition in (group.condition, *group.rivals):
            assert condition.holds(failure)
            assert not any(map(condition.holds, passes))


def test_faults_of_two_steps_are_kept_apart(project):
    def run(targets):
        results = judging(lambda mode, **_: mode == "yes")(targets)
        for place, target in enumerate(targets):
            if target.params["lanes"] == 4 and target.params["fused"]:
                results[place] = Result(target, "build-failed", error="no")
        return results

    groups = triage(project.resolver(), run(project.sample(date=day(0), budget=40).targets), run)
    assert {(group.signature, str(group.condition), group.is_settled) for group in groups} == {
        ("wrong: mismatch", "mode=yes", True),
        ("build-failed: no", "fused=true and lanes=4", True),
    }


def test_a_target_that_was_only_built_is_no_pass_and_its_device_is_left_out(tiny):
    project = with_devices(tiny)

    def run(targets):
        results = judging(lambda lanes, **_: lanes == 2)(targets)
        return [
            result if result.target.cell.get("order") == "forward" else Result(result.target, "built")
            for result in results
        ]

    [group] = triage(project.resolver(), run(project.sample(date=day(0)).targets), run)
    assert str(group.condition) == "lanes=2"
    assert "      order: [forward]\n" in entries_yaml(project.matrix, [group])
    assert quarantined_by(project, [group]) == {
        result.target.id for result in run(list(project.targets())) if result.failed
    }


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        (lambda draw, **_: True, "no target got past this step, so there is nothing to compare with"),
        (lambda draw, **_: draw < 0.1, "no simple condition separates them from the 4"),
        (lambda draw, mode, **_: mode == "yes" and draw < 0.4, " have mode=yes, but so do "),
        (lambda draw, mode, **_: mode == "yes" and draw < 0.85, " have mode=yes, but so do "),
        (lambda draw, mode, **_: mode == "yes" and draw < 0.98, " have mode=yes, but so do "),
    ],
)
def test_failures_without_a_condition_get_no_entry(project, fault, finding):
    draw = random.Random(0)
    run = judging(lambda **values: fault(draw.random(), **values))
    [group] = triage(project.resolver(), run(project.targets()), run)
    assert finding in group.finding
    assert entries_yaml(project.matrix, [group]) == ""


def test_a_space_too_large_to_search_is_not_called_settled(project, monkeypatch):
    monkeypatch.setattr("ck_matrix.triage.confirm.MOST_NEIGHBOURS", 200)
    run = judging(lambda lanes, **_: lanes == 2)
    [group] = triage(project.resolver(), run(project.sample(date=day(0)).targets), run)
    assert not group.is_settled
    assert group.remarks()[-1].endswith("chosen from a sample of a space too large to search whole")


def test_an_entry_names_no_device_when_all_gave_evidence(tiny):
    project = with_devices(tiny)
    groups = triage(
        project.resolver(), judging(lambda lanes, **_: lanes == 2)(project.targets(where={"op": "sum"}))
    )
    assert entries_yaml(project.matrix, groups).splitlines() == [
        "format: 1",
        "known_failures:",
        "  wrong-lanes-2:",
        "    backend: command",
        "    cells:",
        "      op: [sum]",
        "    when: lanes == 2",
        "    status: wrong",
        "    signature: 'wrong: mismatch'",
        "    reason: mismatch",
    ]


def test_an_entry_does_not_take_the_name_of_another(project):
    groups = triage(project.resolver(), judging(lambda lanes, **_: lanes == 2)(project.targets()))
    quarantined_by(project, groups)
    assert "  wrong-lanes-2-2:" in entries_yaml(Project.open(project.root).matrix, groups)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("", "wrong"),
        ("12 of 4096 differ, worst -1.5e-03 at (3, 17): nan", "wrong: # of # differ, worst # at (#): #"),
        (
            "In file included\n\x1b[1m/tmp/build-x1/a.cpp:12:7: error: no sum for single",
            "wrong: a.cpp:#: error: no # for #",
        ),
        ("fault at 0x7ffe in kernel_64x64_v2 (mode plain)", "wrong: fault at # in # (mode #)"),
        ("command:sum:forward:single:lanes=1,mode=plain,unroll=1 is off", "wrong: # is off"),
        ("x" * 10**6, "wrong: " + "x" * 153),
    ],
    ids=range(6),
)
def test_signatures_drop_the_particulars(project, error, expected):
    [target] = project.plan_of(["command:sum:forward:single:lanes=1,mode=plain,unroll=1"]).targets
    assert signature(wrong(target, error)) == expected


def test_faults_in_cks_space_are_named_exactly_from_a_thin_plan():
    testbed = Testbed(Project.open(REPO), "ck", budget=8, op=OP)
    plant = faults_of_one_op(testbed)
    scores = [testbed.score(plant(seed)) for seed in range(15)]
    assert all(score.confirmed for score in scores)
    assert not all(score.unconfirmed for score in scores)
    assert sum(score.runs for score in scores) <= 20 * 15


def test_cks_known_fault_is_found_from_the_days_plan():
    project = Project.open(REPO)
    plan = project.sample(backend="ck", where={"op": OP}, date=day(0), budget=500)
    known = make_jobs(project.resolver("ck"), plan.targets).known_failures
    [group] = triage(
        project.resolver("ck"),
        [wrong(target) if target.id in known else passing(target) for target in plan.targets],
    )
    assert str(group.condition) == "epilogue=cshuffle, tile_m=192, warp_m=2 and warp_tile_m=32"
