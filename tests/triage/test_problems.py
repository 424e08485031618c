"""The problems at which a group's targets fail are evidence too."""

import json

import pytest

from ck_matrix import Project, Result
from ck_matrix.model.results import Attempt, worst
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.triage.grouping import triage
from tests.helpers import write_root

PROBLEMS = [
    {"sizes": {"m": "tile_m", "k": "2 * tile_k"}, "case": {"tail": "'even'"}},
    {"sizes": {"m": "tile_m", "k": "3 * tile_k"}, "case": {"tail": "'odd'"}},
    {"sizes": {"m": "2 * tile_m - 2", "k": "4 * tile_k"}, "case": {"tail": "'even'"}},
    {"sizes": {"m": "2 * tile_m", "k": "4 * tile_k - 4"}, "case": {"tail": "'even'"}},
    {"sizes": {"m": "3 * tile_m - 2", "k": "5 * tile_k - 4"}, "case": {"tail": "'odd'"}},
    {"sizes": {"m": 1000, "k": "tile_k"}, "case": {"tail": "'none'"}},
    {"sizes": {"m": "3 * tile_m - 2", "k": "2 * tile_k - 4"}, "case": {"tail": "'even'"}},
]


def open_root(folder, problems, run=("true",)):
    params = {"tile_m": [16, 32], "tile_k": [16, 32], "warp_tile_k": [4], "fused": [False, True]}
    write_root(
        folder,
        axes={"dtype": {"values": ["fp32"]}},
        ops={"gemm": {"dtype": ["fp32"]}},
        backends={"command": {"settings": {"run": list(run)}}},
        spaces={"tiles": {"ops": ["gemm"], "params": params, "problems": problems}},
    )
    return Project.open(folder)


def night(project, fault):
    """Fused targets fail the problems for which `fault` is true."""
    results = []
    for job in make_jobs(project.resolver(), project.targets()).jobs:
        runs = []
        for problem in job.problems:
            fails = job.target.params["fused"] and fault(**job.target.params, **problem.sizes, **problem.case)
            runs.append(Attempt(problem.name, "wrong" if fails else "passed"))
        results.append(Result(job.target, worst(run.status for run in runs), "host", runs=tuple(runs)))
    return results


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (lambda k, tile_k, **_: k % tile_k, "only when k is ragged"),
        (lambda m, tile_m, **_: m % tile_m == 0, "only when m is a multiple of tile_m"),
        (lambda tail, **_: tail == "odd", "only when tail=odd"),
        (lambda m, tile_m, **_: m <= tile_m, "only when m<=tile_m"),
        (
            lambda tail, k, tile_k, **_: tail == "even" and k % tile_k,
            "only when tail=even and k is ragged",
        ),
    ],
)
def test_the_failing_problems_are_described(tmp_path, fault, expected):
    project = open_root(tmp_path, PROBLEMS)
    [group] = triage(project.resolver(), night(project, fault))
    assert str(group.condition) == "fused=true"
    assert str(group.problems) == expected


def test_nothing_is_said_where_every_problem_fails(tmp_path):
    project = open_root(tmp_path, PROBLEMS)
    [group] = triage(project.resolver(), night(project, lambda **_: True))
    assert group.problems is None


def test_nothing_is_said_where_no_fact_separates_the_problems(tmp_path):
    project = open_root(tmp_path, [{"sizes": {"n": 7}}, {"sizes": {"n": 8}}])
    [group] = triage(project.resolver(), night(project, lambda n, tile_m, **_: (n == 7) == (tile_m == 16)))
    assert group.problems is None


def test_sizes_that_are_ragged_together_are_both_named(tmp_path):
    sizes = [{"m": "2 * tile_m", "k": "2 * tile_k"}, {"m": "2 * tile_m - 2", "k": "2 * tile_k - 2"}]
    project = open_root(tmp_path, [{"sizes": size} for size in sizes])
    [group] = triage(project.resolver(), night(project, lambda k, tile_k, **_: k % tile_k))
    assert str(group.problems) in ("only when m and k are ragged", "only when k and m are ragged")


def test_without_a_matrix_the_problem_is_named(tmp_path):
    project = open_root(tmp_path, [{"sizes": {"n": 7}}, {"sizes": {"n": 8}}])
    [group] = triage(None, night(project, lambda n, **_: n == 7))
    assert str(group.problems) == "only when the problem is n=7"


def test_a_real_run_reports_it_everywhere(cli, tmp_path):
    script = "[ {fused} = false ] || [ $(({k} % {tile_k})) = 0 ]"
    open_root(tmp_path, PROBLEMS[2:5], run=["sh", "-c", script])
    remark = "only when k is ragged: they fail 8 such problems and pass 4 others"
    assert remark in cli("daily", root=tmp_path).stdout
    assert remark in (tmp_path / "reports" / "runs" / "latest" / "summary.md").read_text()
    [group] = json.loads(cli("triage", "--format", "json", root=tmp_path).stdout)["groups"]
    assert group["problems"]["clauses"] == [
        {"kind": "ragged", "name": "k", "values": [True], "tile": "tile_k"}
    ]
