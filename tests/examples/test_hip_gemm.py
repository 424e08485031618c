"""The HIP example: compiled for a GPU where there is a HIP compiler, and run on the processor's threads."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

from ck_matrix import Project, RunOptions
from tests.helpers import REPO, commit_all, edit

HIPCXX = os.environ.get("CK_MATRIX_TEST_HIPCXX")
SOME = {"gfx": "gfx942", "tile_m": "16", "tile_n": "32", "tile_k": "8"}


@pytest.fixture
def root(tmp_path):
    return Path(shutil.copytree(REPO / "examples" / "hip_gemm", tmp_path / "hip_gemm"))


@pytest.mark.skipif(not HIPCXX, reason="CK_MATRIX_TEST_HIPCXX names no HIP compiler")
def test_one_compile_meets_opposite_expectations_and_teaches_which_targets_use_a_header(root):
    edit(root / "matrix" / "matrix.yaml", "[hipcc,", f"[{HIPCXX},")
    commit_all(root)
    project = Project.open(root)
    run = project.run(project.sample("weekly", where=SOME), options=RunOptions(build_only=True, jobs=1))
    assert run.counts == {"built": 8}
    assert len({result.build_id for result in run.results}) == 1

    edit(root / "kernels" / "gemm" / "simple_pipeline.hpp", "One stage", "A single stage")
    plan = project.sample("pr", since="main", budget=8)
    assert {target.params["pipeline"] for target in plan.targets} == {"simple"}


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_the_kernels_give_the_right_numbers_and_a_planted_fault_shows(root):
    path = root / "matrix" / "matrix.yaml"
    matrix = yaml.safe_load(path.read_text())
    headers = Path(__file__).parent / "hip_on_threads"
    compiler = ["c++", "-x", "c++", "-std=c++17", "-pthread", f"-I{headers}", "-I{out}"]
    matrix["backends"]["command"]["settings"] |= {
        "build": [*compiler, "kernels/main.hip", "-o", "{out}/gemm"],
        "reuse": False,
    }
    del matrix["spaces"]["gemm"]["expect"]
    path.write_text(yaml.safe_dump(matrix))
    project = Project.open(root)
    plan = project.sample("weekly", where=SOME)
    assert project.run(plan, options=RunOptions(jobs=1)).counts == {"passed": 8}

    edit(root / "kernels" / "gemm" / "prefetch_pipeline.hpp", "left, depth + T::k)", "left, depth)")
    results = project.run(plan, options=RunOptions(jobs=1)).results
    outcomes = {(result.target.params["pipeline"], result.status) for result in results}
    assert outcomes == {("simple", "passed"), ("prefetch", "wrong")}
