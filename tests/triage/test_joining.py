"""One fault is one group, whatever its messages; two faults are two."""

import dataclasses
import random

import pytest

from benchmarks.triage import Testbed, faults_across_ops, pairs_of_faults
from ck_matrix import Project, Result
from ck_matrix.api.reporting import report
from ck_matrix.reports.terminal import terminal_report
from ck_matrix.triage.grouping import triage
from tests.helpers import REPO
from tests.history.nights import results_for
from tests.triage.helpers import conditions_of, judging, passing, wrong

ALIKE = {"sum": "c[3] is 1.5, not 2", "scan": "e[7] is 0.5, not 4", "norm": "out[1] is 9, not 3"}
UNLIKE = {"sum": "bad checksum", "scan": "prefix differs at 7", "norm": "Assertion failed"}


@pytest.fixture
def project(tiny):
    return Project.open(tiny)


@pytest.fixture(scope="module")
def testbed():
    ops = ["gemm_universal", "batched_gemm", "grouped_gemm", "batched_contraction"]
    return Testbed(Project.open(REPO), "triton", budget=400, gfx="gfx942", dtype="fp16", op=ops)


def groups_of(project, fault):
    return triage(project.resolver(), judging(fault)(project.targets()))


def morning(project, night, judge):
    """What the terminal shows after one more night in the history."""
    plan = project.sample(budget=1000)
    history = project.root / "history.sqlite"
    return terminal_report(
        report(project.resolver(), plan, results_for(plan, night, judge), project.root / "out", history)
    )


@pytest.mark.parametrize("messages", [ALIKE, UNLIKE])
def test_messages_that_vary_by_op_make_one_group(project, messages):
    [group] = groups_of(project, lambda op, lanes, fused, **_: lanes == 4 and fused and messages[op])
    assert str(group.condition) == "fused=true and lanes=4"
    assert len(group.signatures) == 3
    assert group.signature == group.signatures[0]
    assert group.message == messages["sum"]


def test_a_lone_failure_takes_the_condition_that_serves_most_over_a_simpler_one(project):
    run = judging(lambda op, lanes, unroll, **_: lanes == 4 and unroll == 2 and ALIKE[op])
    [lone, *_] = [result for result in run(project.targets(where={"op": "norm"})) if result.failed]
    others = run(project.targets(where={"op": "sum"}))
    passes = [result for result in others if not result.failed]
    assert conditions_of(triage(project.resolver(), [lone, *passes])) == ["op=norm"]
    assert conditions_of(triage(project.resolver(), [lone, *others])) == ["lanes=4 and unroll=2"]


def test_two_faults_are_told_apart_though_they_share_their_messages(project):
    groups = groups_of(
        project, lambda op, lanes, unroll, fused, **_: (lanes == 1 or (fused and unroll == 4)) and ALIKE[op]
    )
    assert conditions_of(groups) == ["fused=true and unroll=4", "lanes=1"]


def test_faults_with_nothing_in_common_are_not_joined_for_a_shorter_condition(project):
    groups = groups_of(project, lambda lanes, **_: {1: "bad checksum", 2: "wrote past the end"}.get(lanes))
    assert conditions_of(groups) == ["lanes=1", "lanes=2"]


def test_an_intermittent_fault_is_one_group(project):
    draw = random.Random(0)
    [group] = groups_of(project, lambda op, fused, **_: fused and draw.random() < 0.6 and ALIKE[op])
    assert " have fused=true, but so do " in group.finding


def test_a_run_in_which_everything_fails_alike_is_one_group(project):
    [group] = groups_of(project, lambda op, **_: ALIKE[op])
    assert len(group.signatures) == 3


def test_each_failure_is_in_exactly_one_group_whose_condition_it_meets(project):
    targets = list(project.targets())
    for seed in range(30):
        draw = random.Random(seed)
        results = []
        for target in draw.sample(targets, 40):
            fails = draw.random() < (0.9 if target.params["lanes"] == 2 else 0.1)
            failure = (
                Result(target, "crashed", "host")
                if draw.random() < 0.2
                else wrong(target, ALIKE[target.cell.op])
            )
            results.append(failure if fails else passing(target))
        grouped = []
        for group in triage(project.resolver(), results):
            grouped += [failure.target.id for failure in group.failures]
            assert all(group.condition.holds(failure.target) for failure in group.failures)
            passes_inside = [
                result for result in results if not result.failed and group.condition.holds(result.target)
            ]
            assert len(passes_inside) == group.passes_inside
        assert sorted(grouped) == sorted(result.target.id for result in results if result.failed)


def test_seeded_faults_in_the_bundled_space_are_one_exact_group(testbed):
    plant = faults_across_ops(testbed)
    assert all(testbed.score(plant(seed)).confirmed for seed in range(12))


def test_seeded_pairs_with_one_message_are_two_exact_groups(testbed):
    plant = pairs_of_faults(testbed, ("mismatch", "mismatch"))
    assert all(testbed.score(plant(seed)).confirmed for seed in range(6))


def test_a_joined_group_is_as_old_as_its_oldest_signature_and_a_crash_in_it_is_news(project):
    def first_night(target):
        return wrong(target) if target.params["lanes"] == 2 and target.cell.op == "norm" else passing(target)

    def second_night(target):
        if target.params["lanes"] != 2 or target.cell.op == "norm":
            return first_night(target)
        return dataclasses.replace(wrong(target, "SIGSEGV"), status="crashed")

    morning(project, 0, first_night)
    shown = morning(project, 1, second_night)
    assert shown.startswith("36 crashed and 6 wrong [since 2026-01-01 (commit0); 36 with a new message]: ")
    assert "New failure in 36 targets: crashed: SIGSEGV\n" in shown


def test_the_terminal_leads_with_the_group_and_one_command_for_each_message(project):
    run = judging(lambda op, lanes, **_: lanes == 2 and ALIKE[op])
    shown = morning(project, 0, lambda target: run([target])[0])
    assert shown.startswith("42 wrong: all 42 have lanes=2; none of 80 passes has\n")
    assert all(message in shown for message in ALIKE.values())
    assert shown.count("--target") == 3
    assert "junit.xml has the commands for the other 39 failures." in shown
