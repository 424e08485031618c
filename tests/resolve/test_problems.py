import itertools
import json
import math

import pytest

from ck_matrix import InputError, Project
from ck_matrix.resolve.jobs import make_jobs
from tests.helpers import REPO, add, edit

WORDS = ["Full", "One", "Two", "Three", "Four", "Five", "Six", "Seven"]


def loop_of(params, element_bytes, wave, n):
    """CK's main loops restated: whether n K tiles run the hot loop, and the tail that they end in."""
    pipeline, parity = params["pipeline"], "Odd" if n % 2 else "Even"
    if pipeline in ("v2", "mem"):
        groups = max(1, 4 * wave // (params["warp_m"] * params["warp_n"] * wave))
        stage_bytes = (params["tile_m"] + params["tile_n"]) * params["tile_k"] * element_bytes
        stages = min(8, max(2, math.ceil(32768 // groups / stage_bytes)))
        return n > stages, WORDS[n % stages]
    if pipeline in ("compv4", "comp_async"):
        if n == 1:
            return (False, "One") if pipeline == "comp_async" else None
        return n > 2, "Three" if n % 2 else "Two"
    stages = {"v1": 1, "v4": 4, "v5": 3}.get(pipeline, 2)
    is_full = pipeline in ("v1", "v3") or (pipeline == "compv3" and n > 2)
    return n > stages, "Full" if is_full else parity


def jobs_of(project, plan):
    return make_jobs(project.resolver_for(plan), plan.targets).jobs


def assert_reaches_every_case(job):
    params, facts = job.target.params, (job.attributes["dtype"]["bytes"], job.attributes["gfx"]["wave_size"])
    reached = set()
    for problem in job.problems:
        reached.add(loop_of(params, *facts, math.ceil(problem.sizes["k"] / params["tile_k"])))
    step = 256 // math.gcd(256, params["tile_k"]) if params["pipeline"] == "comp_async" else 1
    assert reached == {loop_of(params, *facts, n) for n in range(step, 200, step)} - {None}
    for problem in job.problems[:-1]:
        n = math.ceil(problem.sizes["k"] / params["tile_k"])
        assert (problem.case["hot_loop"], problem.case["tail"]) == loop_of(params, *facts, n)
    return reached


def test_k_reaches_every_tail_of_each_pipeline_in_use():
    project = Project.open(REPO)
    jobs = [job for job in jobs_of(project, project.sample(backend="ck", budget=300)) if job.target.params]
    assert {job.target.params["pipeline"] for job in jobs} == {
        "mem",
        "compv3",
        "compv4",
        "comp_async",
        "preshufflev2",
    }
    for job in jobs:
        assert_reaches_every_case(job)


def test_k_reaches_every_tail_of_v1_to_v5(tmp_path):
    sizes = {
        "tile_m": [32, 64],
        "tile_n": [32, 64],
        "tile_k": [16, 32, 64, 256],
        "pipeline": ["v1", "v2", "v3", "v4", "v5"],
    }
    (tmp_path / "config.json").write_text(json.dumps(sizes))
    project = Project.open(REPO)
    where = {"op": "gemm_universal", "gfx": "942", "dtype": "fp16", "layout": "rcr"}
    reached = {}
    for job in jobs_of(
        project, project.sample("weekly", backend="ck", where=where, config=tmp_path / "config.json")
    ):
        reached.setdefault(job.target.params["pipeline"], set()).update(assert_reaches_every_case(job))
    tails = {"v1": ["Full"], "v2": WORDS, "v3": ["Full"], "v4": ["Odd", "Even"], "v5": ["Odd", "Even"]}
    assert reached.keys() == tails.keys()
    for pipeline, pipeline_tails in tails.items():
        assert reached[pipeline] == set(itertools.product((False, True), pipeline_tails))


def test_padded_sides_are_ragged_and_the_others_exact(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({f"pad_{side}": [False, True] for side in "mnk"}))
    project = Project.open(REPO)
    plan = project.sample(
        backend="ck", where={"op": "gemm_universal"}, budget=40, config=tmp_path / "config.json"
    )
    for job in jobs_of(project, plan):
        params = job.target.params
        for problem in job.problems:
            assert [problem.sizes[side] % params[f"tile_{side}"] != 0 for side in "mnk"] == [
                params[f"pad_{s}"] for s in "mnk"
            ]


def test_the_192_tile_fault_is_a_known_failure():
    project = Project.open(REPO)
    targets = list(
        project.targets("ck", {"op": "gemm_universal", "gfx": "950", "dtype": "fp8", "layout": "rcr"})
    )
    known = make_jobs(project.resolver("ck"), targets).known_failures

    def is_hit(p):
        sides = [(p[f"tile_{s}"], p[f"warp_{s}"], p[f"warp_tile_{s}"]) for s in "mn"]
        return p["epilogue"] == "cshuffle" and (192, 2, 32) in sides

    assert set(known) == {target.id for target in targets if is_hit(target.params)} != set()


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ("- when: lanes > 1\n        sizes: {length: 1}", "no problem applies to command:.*lanes=1"),
        ("- sizes: {length: 1 // (lanes - 1)}", r"sizes\.length: for sum .*: division by zero"),
    ],
)
def test_a_target_without_a_problem_is_an_error(tiny, problem, message):
    edit(tiny / "matrix" / "matrix.yaml", "- sizes: {length: 3 * lanes * unroll}", problem)
    project = Project.open(tiny)
    with pytest.raises(InputError, match=message):
        make_jobs(project.resolver(), project.targets())


def test_sources_follow_python_imports_without_running_them(tiny):
    files = {
        "k/main.py": "import os, ck_matrix.api\nfrom . import near\nfrom lib.deep import name\nraise SystemExit",
        "k/near.py": "def f():\n    import sibling",
        "k/sibling.py": "this is not Python",
        "k/unused.py": "",
        "lib/__init__.py": "",
        "lib/deep.py": "from ..k import main",
        "ck_matrix/api.py": "",
    }
    for name, text in files.items():
        (tiny / name).parent.mkdir(exist_ok=True)
        (tiny / name).write_text(text)
    add(tiny, "ops: {o: }\nspaces: {s: {ops: o, sources: k/main.py}}")
    project = Project.open(tiny)
    [job] = make_jobs(project.resolver(), project.targets(where={"op": "o"})).jobs
    assert set(job.sources) == set(files) - {"k/unused.py", "ck_matrix/api.py"}
