"""What the history adds to `summary.md` and to the terminal's report."""

import dataclasses
import json
import re

import pytest

from ck_matrix import Project
from ck_matrix.api.history import history_path
from ck_matrix.api.reporting import report
from ck_matrix.reports.terminal import terminal_report
from tests.history.nights import failing_where, night, passing, query, results_for, wrong

STILL_OPEN = "Still open in 2 targets, since 2026-01-02 (commit1): wrong: mismatch"
EXAMPLE = "command:norm:single:fused=true,lanes=8,unroll=4"


@pytest.fixture
def project(tiny):
    project = Project.open(tiny)
    night(project, 0)
    night(project, 1, failing_where(lanes=8, unroll=4), project.sample(budget=1000, where={"op": "norm"}))
    return project


def reports(project, plan, number, judge=passing, **fields):
    results, folder = results_for(plan, number, judge, **fields), project.root / "out"
    findings = report(project.resolver_for(plan), plan, results, folder, history_path(project))
    return (folder / "summary.md").read_text(), terminal_report(findings)


@pytest.mark.parametrize("tier", ["daily", "named"])
def test_a_run_that_misses_a_failing_target_lists_it(project, tier):
    plan = dataclasses.replace(project.sample(where={"op": "scan"}), tier=tier)
    summary, terminal = reports(project, plan, 2)
    assert f"{STILL_OPEN}\n  such as {EXAMPLE}\n" in terminal
    listed = f"- **2, since 2026-01-02 (commit1):** `wrong: mismatch`\n  - such as `{EXAMPLE}`\n"
    assert f"## Still open\n\n{listed}" in summary


def test_a_pass_of_uncommitted_code_leaves_it_listed(project):
    _, terminal = reports(project, project.sample(budget=1000), 2, uncommitted=True)
    assert STILL_OPEN in terminal


def test_a_run_with_other_value_lists_lists_it(project, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"tile_config": {"lanes": {"values": [1]}}}))
    _, terminal = reports(project, project.sample(config=config), 2)
    assert STILL_OPEN in terminal


def test_a_run_that_cannot_be_recorded_lists_it(project):
    query(project.root, "CREATE TRIGGER refuse BEFORE INSERT ON run BEGIN SELECT raise(ABORT, 'no'); END")
    _, terminal = reports(project, project.sample(budget=1000), 2)
    assert "The run is not recorded: " in terminal
    assert STILL_OPEN in terminal


def test_a_failure_that_the_run_shows_is_listed_once_with_its_commits(project):
    plan = project.sample(budget=1000, where={"op": "norm"})
    summary, _ = reports(project, plan, 2, failing_where(lanes=8, unroll=4))
    assert "Still open" not in summary
    assert "last good on 2026-01-01 (commit0), and first bad on 2026-01-02 (commit1)" in summary


def timed(target):
    return passing(target, latency_ms=1.5)


def test_speed_is_said_to_be_unjudged_until_a_slowdown_would_be_found(project):
    plan = project.sample(where={"op": "scan"})
    sentence = "Speed is not judged yet: that takes 6 earlier runs that timed some of the same targets, and the history has {} for scan on host."
    summary, _ = reports(project, plan, 2, timed)
    assert f"## Speed\n\n{sentence.format('none')}\n" in summary
    for earlier in range(1, 6):
        _, terminal = reports(project, plan, 2 + earlier, timed)
        assert sentence.format(f"at most {earlier}") in terminal
    summary, _ = reports(project, plan, 8, lambda target: passing(target, latency_ms=15))
    assert "not judged" not in summary
    assert "900% slower on host" in summary


def test_the_speed_of_named_targets_is_not_judged(project):
    _, terminal = reports(project, project.plan_of([EXAMPLE]), 2, timed)
    assert "Speed is not judged: the history compares only the recorded runs of a sampled tier." in terminal


def test_a_run_without_timings_says_nothing_of_speed(project):
    summary, _ = reports(project, project.sample(), 2)
    assert "Speed" not in summary


def failing_with(**message_by_op):
    def judge(target):
        message = message_by_op.get(target.cell.op)
        return wrong(target, message) if message and target.params["lanes"] == 8 else passing(target)

    return judge


@pytest.mark.parametrize(
    ("of_scan", "entries"),
    [
        ("out[4] is 1, not 2", ["wrong: {c, out}[#] is #, not #"]),
        ("wrote past the end", ["wrong: c[#] is #, not #", "wrong: wrote past the end"]),
    ],
)
def test_open_failures_whose_messages_differ_only_by_op_are_one_entry(tiny, of_scan, entries):
    project = Project.open(tiny)
    night(project, 0, failing_with(norm="c[3] is 1, not 2", scan=of_scan))
    _, terminal = reports(project, project.sample(where={"op": "sum"}), 1)
    assert re.findall(r"Still open in .*?\): (.*)", terminal) == entries
