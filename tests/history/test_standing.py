"""What `history` says of cells, failures and coverage."""

import dataclasses
import itertools
import json
import random

import pytest

from ck_matrix import InputError, Project, Result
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
    night(project, 0, lambda own: passing(own, "card") if own.cell.op == "scan" else Result(own, "built"))
    night(
        project,
        1,
        lambda own: passing(own, "interpreter", False) if own.cell.op != "norm" else Result(own, "built"),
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
    assert {own["op"] for own in listed} == {"sum", "norm"}


def test_a_failure_stays_open_until_its_own_target_passes(cli, tiny):
    project, fault = Project.open(tiny), failing_where(lanes=2, unroll=4, fused=False)
    everything = project.sample(budget=1000)
    others = dataclasses.replace(
        everything, targets=tuple(own for own in everything.targets if own.id != TARGET)
    )
    night(project, 0)
    night(project, 1, fault)
    night(project, 2, fault)
    assert [own[1] for own in night(project, 3, plan=others).mended] == [6]
    [cell] = json.loads(cli("history", "--failing", "--format", "json", root=tiny).stdout)["cells"]
    assert (cell["op"], cell["state"], cell["failing"]) == ("scan", "failing", 1)
    assert (cell["first_bad"]["date"], cell["first_bad"]["commit"]) == ("2026-01-02", "commit1")
    assert cell["passed"]["run"]["date"] == "2026-01-04"
    [(signature, number, since)] = night(project, 4).mended
    assert (signature, number, str(since)) == ("wrong: mismatch", 1, "2026-01-02 (commit1)")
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
        return lambda own: wrong(own) if random.Random(f"{number}{own.id}").random() < 0.3 else passing(own)

    plans = [project.sample(date=day(number), budget=60) for number in range(5)]
    for order in ([0, 1, 2, 3, 4], [4, 2, 0, 3, 2, 1, 0]):
        (tiny / "reports" / "history.sqlite").unlink(missing_ok=True)
        for number in order:
            night(project, number, judge(number), plans[number], run_id=f"run{number}")
        seen.append(states(project))
    assert seen[0] == seen[1]
    last = {own: judge(number)(own) for number, plan in enumerate(plans) for own in plan.targets}
    assert sum(own.failing for own in seen[0].values()) == sum(own.failed for own in last.values()) > 10


def test_named_targets_are_evidence_but_no_night(cli, tiny):
    project = Project.open(tiny)
    assert night(project, 0, plan=project.plan_of([TARGET])) is None
    night(project, 1, wrong, project.plan_of([TARGET]))
    assert states(project)[CELL].state == "verified"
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
    monkeypatch.setattr("ck_matrix.history.coverage._FIRST_LOOK", 2)
    project = Project.open(tiny)
    plans = [project.sample(date=day(number)) for number in range(5)]
    for number, plan in enumerate(plans):
        night(
            project, number, lambda own: Result(own, "built") if own.params["fused"] else passing(own), plan
        )

    def counts(targets):
        pairs = {
            (own.cell, pair) for own in targets for pair in itertools.combinations(own.params.items(), 2)
        }
        return len(set(targets)), len(pairs)

    tried = [own for plan in plans[4 - days : 4] for own in plan.targets]
    overview = project.history(days=days, date=day(3))
    assert (overview.tried.targets.valid, overview.tried.pairs.valid) == counts(list(project.targets()))
    assert (overview.tried.targets.covered, overview.tried.pairs.covered) == counts(tried)
    assert (overview.ran.targets.covered, overview.ran.pairs.covered) == counts(
        [own for own in tried if not own.params["fused"]]
    )


def test_odd_values_and_messages_are_kept(tiny):
    edit(
        tiny / "matrix" / "matrix.yaml",
        "      unroll:",
        "      mode: ['a=b,c:d', \"it's 100%\"]\n      unroll:",
    )
    project = Project.open(tiny)
    for number in range(2):
        news = night(project, number, lambda own: wrong(own, "bad \udcff'; DROP TABLE run; --"))
    [older] = news.older.values()
    assert {target for _, target in older} == set(project.targets())
