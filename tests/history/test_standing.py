"""What `history` says of cells, failures and coverage."""

import dataclasses
import itertools
import json
import random

import pytest

from ck_matrix import InputError, Project, Result
from ck_matrix.model.plan import Share
from tests.helpers import add, edit
from tests.history.nights import day, failing_where, night, passing, states, with_devices, wrong

CELL = "scan forward double"
TARGET = "command:scan:forward:double:lanes=2,unroll=4"


def test_with_no_history_every_cell_is_claimed_and_never_verified(cli, tiny):
    shown = cli("history", "--date", "2026-01-30", root=tiny)
    assert shown.stdout.splitlines()[-3:] == [
        "0 runs of command.",
        "7 supported cells: 7 never tried. 7 claimed but never verified.",
        "From 2026-01-01 to 2026-01-30: tried 0.0% of 122 targets and 0.0% of pairs; "
        "ran 0.0% of targets and 0.0% of pairs.",
    ]
    assert not (tiny / "reports").exists()
    with pytest.raises(InputError, match="the number of days is at least 1"):
        Project.open(tiny).history(days=0)


def test_a_pass_elsewhere_is_no_verification(cli, tiny):
    project = with_devices(tiny)
    night(
        project,
        0,
        lambda target: passing(target, "card") if target.cell.op == "scan" else Result(target, "built"),
    )
    night(
        project,
        1,
        lambda target: (
            passing(target, "interpreter", False) if target.cell.op != "norm" else Result(target, "built")
        ),
    )
    lines = [" ".join(line.split()) for line in cli("history", root=tiny).stdout.splitlines()]
    assert "scan forward single verified 2026-01-02 on interpreter 2026-01-01 on card" in lines
    assert "sum forward single passed elsewhere 2026-01-02 on interpreter never" in lines
    assert "norm single never passed never never" in lines
    assert (
        "7 supported cells: 2 verified, 4 passed elsewhere, 1 never passed. 5 claimed but never verified."
        in lines
    )
    listed = json.loads(cli("history", "--unverified", "--format", "json", root=tiny).stdout)["cells"]
    assert {cell["op"] for cell in listed} == {"sum", "norm"}


def test_a_failure_stays_open_until_its_own_target_passes(cli, tiny):
    project, fault = Project.open(tiny), failing_where(lanes=2, unroll=4, fused=False)
    everything = project.sample(budget=1000)
    others = dataclasses.replace(
        everything, targets=tuple(target for target in everything.targets if target.id != TARGET)
    )
    night(project, 0)
    night(project, 1, fault)
    night(project, 2, fault)
    assert [fixed.targets for fixed in night(project, 3, plan=others).fixed] == [6]
    [cell] = json.loads(cli("history", "--failing", "--format", "json", root=tiny).stdout)["cells"]
    assert cell["op"] == "scan"
    assert cell["state"] == "failing"
    assert cell["failing"] == 1
    assert cell["first_bad"]["date"] == "2026-01-02"
    assert cell["first_bad"]["commit"] == "commit1"
    assert cell["passed"]["run"]["date"] == "2026-01-04"
    [fixed] = night(project, 4).fixed
    assert fixed.signature == "wrong: mismatch"
    assert fixed.targets == 1
    assert str(fixed.first_bad) == "2026-01-02 (commit1)"
    assert states(project)[CELL].state == "verified"


@pytest.mark.parametrize(
    ("first", "then", "first_bad"),
    [
        (("wrong", "card"), ("passed", "interpreter"), "2026-01-01"),
        (("wrong", "card"), ("built", None), "2026-01-01"),
        (("wrong", "card"), ("skipped", None), "2026-01-01"),
        (("wrong", "card"), ("build-failed", None), "2026-01-01"),
        (("wrong", "card"), ("crashed", "card"), "2026-01-02"),
        (("wrong", "card"), ("known-failure", "card"), None),
        (("wrong", "interpreter"), ("passed", "card"), None),
        (("build-failed", None), ("built", None), None),
        (("build-failed", None), ("wrong", "card"), "2026-01-02"),
    ],
)
def test_what_ends_a_failure(tiny, first, then, first_bad):
    project = with_devices(tiny)
    plan = dataclasses.replace(project.plan_of([TARGET]), tier="daily")
    for number, outcome in enumerate([first, then]):
        result = Result(plan.targets[0], *outcome, verified=outcome == ("passed", "card"))
        night(project, number, lambda _, result=result: result, plan)
    run = states(project)[CELL].first_bad
    assert (run and run.date) == first_bad


def test_the_order_in_which_nights_arrive_does_not_matter(tiny):
    project, seen = Project.open(tiny), []

    def judge(number):
        def outcome(target):
            fails = random.Random(f"{number}{target.id}").random() < 0.3
            return wrong(target) if fails else passing(target)

        return outcome

    plans = [project.sample(date=day(number), budget=60) for number in range(5)]
    for order in ([0, 1, 2, 3, 4], [4, 2, 0, 3, 2, 1, 0]):
        (tiny / "reports" / "history.sqlite").unlink(missing_ok=True)
        for number in order:
            night(project, number, judge(number), plans[number], run_id=f"run{number}")
        seen.append(states(project))
    assert seen[0] == seen[1]
    last = {target: judge(number)(target) for number, plan in enumerate(plans) for target in plan.targets}
    assert (
        sum(entry.failing for entry in seen[0].values())
        == sum(result.failed for result in last.values())
        > 10
    )


def test_named_targets_are_evidence_but_no_night(cli, tiny):
    project = Project.open(tiny)
    assert not night(project, 0, plan=project.plan_of([TARGET])).is_night
    night(project, 1, wrong, project.plan_of([TARGET]))
    assert states(project)[CELL].state == "provisional"
    assert "0 runs of command, and 2 of named targets or of changes." in cli("history", root=tiny).stdout
    assert night(project, 2).previous is None


def test_failures_go_with_their_targets_and_outlive_the_growth_of_a_space(tiny):
    night(Project.open(tiny), 0, failing_where(unroll=4))
    file = tiny / "matrix" / "matrix.yaml"

    def failing():
        return states(Project.open(tiny))["norm single"].failing

    assert failing() == 6
    edit(
        file,
        "      lanes: [1, 2, 4, 8]",
        "      lanes: [8, 4, 3, 2, 1]\n      cache: {values: [a, b], default: b}",
    )
    assert failing() == 6
    edit(file, "[8, 4, 3, 2, 1]", "[4, 3, 2, 1]")
    assert failing() == 4
    add(tiny, "known_failures: {two: {when: lanes == 2, reason: It is known.}}")
    assert failing() == 2
    edit(file, "{values: [a, b], default: b}", "[a, b]")
    assert failing() == 0
    edit(file, "lanes * precision.bits <= 256", "lanes > 99")
    assert failing() == 0


@pytest.mark.parametrize("days", [1, 3])
def test_coverage_equals_a_count_by_hand(tiny, days, monkeypatch):
    monkeypatch.setattr("ck_matrix.history.report._FIRST_LOOK", 2)
    project = Project.open(tiny)
    plans = [project.sample(date=day(number)) for number in range(5)]
    for number, plan in enumerate(plans):
        night(
            project,
            number,
            lambda target: Result(target, "built") if target.params["fused"] else passing(target),
            plan,
        )

    def count_pairs(targets):
        pairs = set()
        for target in targets:
            pairs.update((target.cell, pair) for pair in itertools.combinations(target.params.items(), 2))
        return len(pairs)

    tried = [target for plan in plans[4 - days : 4] for target in plan.targets]
    overview = project.history(days=days, date=day(3))
    ran, valid = [target for target in tried if not target.params["fused"]], list(project.targets())
    for coverage, targets in [(overview.tried, tried), (overview.ran, ran)]:
        assert coverage.targets == Share(len(set(targets)), len(valid))
        assert coverage.pairs == Share(count_pairs(targets), count_pairs(valid))


def test_odd_values_and_messages_are_kept(tiny):
    edit(
        tiny / "matrix" / "matrix.yaml",
        "      unroll:",
        "      mode: ['a=b,c:d', \"it's 100%\"]\n      unroll:",
    )
    project = Project.open(tiny)
    for number in range(2):
        found = night(project, number, lambda target: wrong(target, "bad \udcff'; DROP TABLE run; --"))
    assert {failure.target for failure in found.open_failures} == set(project.targets())
    assert {failure.first_bad.date for failure in found.open_failures} == {"2026-01-01"}
