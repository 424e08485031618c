"""`sample --history` and `--time-budget`."""

import dataclasses
import json
from collections import Counter

import pytest

from ck_matrix import InputError, Project, Result
from ck_matrix.resolve.jobs import make_jobs
from tests.helpers import add, edit
from tests.history.nights import day, failing_where, night, passing, with_devices


def chosen(plan, reason):
    return [target for target in plan.targets if plan.reasons.get(target.id, "").startswith(reason)]


def test_without_the_options_a_plan_depends_on_the_date_alone(tiny):
    project = Project.open(tiny)
    before = project.sample(date=day(1)).to_json()
    night(project, 0, failing_where(lanes=2))
    assert project.sample(date=day(1)).to_json() == before


def test_sentinels_are_one_for_each_op_and_device_and_stay_as_the_space_grows(tiny):
    project = with_devices(tiny)
    plan = project.sample(date=day(0), history=True)
    sentinels = set(chosen(plan, "sentinel"))
    assert sorted((target.cell.op, target.cell.get("order") or "") for target in sentinels) == [
        ("norm", ""),
        ("scan", "forward"),
        ("sum", "backward"),
        ("sum", "forward"),
    ]
    night(project, 0, plan=plan)
    edit(tiny / "matrix" / "matrix.yaml", "[1, 2, 4, 8]", "[1, 2, 3, 4, 5, 8]")
    assert set(chosen(Project.open(tiny).sample(date=day(1), history=True), "sentinel")) == sentinels
    assert len(chosen(Project.open(tiny).sample(where={"op": "scan"}, history=True), "sentinel")) == 1

    [old] = (target for target in sentinels if target.cell.op == "norm")
    add(
        tiny,
        f"known_failures: {{bad: {{cells: {{op: norm}}, when: lanes == {old.params['lanes']}, reason: No.}}}}",
    )
    [new] = set(chosen(Project.open(tiny).sample(date=day(1), history=True), "sentinel")) - sentinels
    assert new.cell.op == "norm"
    assert new.params["lanes"] != old.params["lanes"]


def test_open_failures_and_known_failures_come_back_inside_the_budget(cli, tiny):
    add(tiny, "known_failures: {wide: {when: lanes == 8 and unroll == 2, reason: It is known.}}")
    project = Project.open(tiny)
    night(project, 0, failing_where(lanes=2, unroll=4, fused=True))
    shown = cli("sample", "--history", "--budget", 30, "--date", day(1), root=tiny)
    targets = json.loads(shown.stdout)["targets"]
    assert len(targets) == 30
    reasons = {target["id"]: target["reason"] for target in targets if "reason" in target}
    assert f"The history chose {len(reasons)} of the targets" in shown.stderr
    assert sum("fused=true,lanes=2,unroll=4" in target_id for target_id in reasons) == 7
    assert set(reasons.values()) == {"sentinel", "known failure wide", "fails since 2026-01-01"}
    assert all("reason" in target for target in targets[: len(reasons)])
    [known] = (target_id for target_id, reason in reasons.items() if reason == "known failure wide")
    assert known.endswith("lanes=8,unroll=2")


def test_a_flood_of_failures_does_not_crowd_out_a_lone_one(tiny):
    project, lone = Project.open(tiny), "command:scan:forward:double:lanes=4,unroll=2"

    def judge(target):
        if target.id == lone:
            return Result(target, "crashed", "host")
        return failing_where(fused=True)(target)

    night(project, 0, judge)
    plan = project.sample(date=day(1), budget=16, history=True)
    assert len(plan.targets) == 16
    assert lone in plan.reasons


def test_a_known_failure_is_tried_where_it_can_run(tiny):
    add(tiny, "known_failures: {wide: {when: lanes == 8, reason: It is known.}}")
    project = with_devices(tiny)
    night(
        project,
        0,
        lambda target: passing(target) if target.cell.get("order") == "backward" else Result(target, "built"),
    )
    tried = [chosen(project.sample(date=day(number), history=True), "known") for number in range(1, 7)]
    assert {target.cell.get("order") for [target] in tried} == {"backward"}
    assert len({target for [target] in tried}) > 1
    assert len(make_jobs(project.resolver(), [target for [target] in tried]).known_failures) > 1


def test_the_stalest_cell_comes_first(tiny):
    project = Project.open(tiny)
    night(project, 0)
    night(project, 1, plan=project.sample(budget=1000, where={"precision": "double"}))
    night(project, 2, plan=project.sample(budget=1000, where={"op": ["scan", "norm"]}))
    night(project, 3, plan=project.sample(budget=1000, where={"order": "backward"}))
    plan = project.sample(date=day(4), history=True)
    [stale] = chosen(plan, "not tried")
    assert str(stale.cell) == "sum forward single"
    assert plan.reasons[stale.id] == "not tried since 2026-01-01"


def costly(target):
    return dataclasses.replace(
        passing(target), build_seconds={"sum": 10, "scan": 30, "norm": 50}[target.cell.op]
    )


def test_a_time_budget_follows_measured_costs_and_parallelism(cli, tiny):
    project = Project.open(tiny)
    plan = project.sample(budget=40)
    night(project, 0, costly, plan, seconds=1000 / 4)
    shown = cli("sample", "--time-budget", "2m5s", root=tiny)
    assert "The time allows a budget of 20." in shown.stderr
    assert Counter(target["op"] for target in json.loads(shown.stdout)["targets"]) == {
        "sum": 10,
        "scan": 5,
        "norm": 5,
    }
    assert project.sample(time_budget=125, budget=7).budget == 7
    assert len(project.sample(time_budget=1e9).targets) == 122
    with pytest.raises(InputError, match=r"too short: one target for each device takes 6\.25 s"):
        project.sample(time_budget=1)


def test_a_night_from_the_cache_does_not_make_builds_look_free(tiny):
    project = Project.open(tiny)
    plan = project.sample(budget=40)
    night(project, 0, costly, plan)
    night(project, 1, lambda target: dataclasses.replace(passing(target), cached=True), plan)
    assert project.sample(time_budget=500).budget == 20


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            ["--time-budget", "2h"],
            "--time-budget needs measured costs, and the history has no night of command; "
            "run one with --budget or --max-time first",
        ),
        (["--history", "--tier", "smoke"], "--history has no meaning for the tier smoke"),
    ],
)
def test_what_cannot_be_planned(cli, tiny, words, message):
    shown = cli("sample", *words, root=tiny)
    assert shown.exit_code == 2
    assert shown.stderr == f"error: {message}\n"
