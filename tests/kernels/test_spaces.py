import dataclasses
import math
import random

import numpy as np
import pytest
import yaml

from ck_matrix.load.matrix import load_matrix
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from tests.kernels.workshop import (
    ROOT,
    any_target,
    build,
    cells,
    interpret,
    job_of,
    needs_triton,
    resolver,
    short_name,
)

OPS = sorted({short_name(cell) for cell in cells()})


def assert_passes(job, root=ROOT):
    # The common problem is there to be timed, and is most of the work.
    job = dataclasses.replace(
        job, problems=[problem for problem in job.problems if problem.case["loop"] != "common"]
    )
    verdicts = [(verdict.status, verdict.error) for verdict in interpret(job, root)]
    assert verdicts == [("passed", "")] * len(job.problems), job.target.id


def test_every_cell_has_at_least_100_targets():
    assert [str(cell) for cell in cells() if resolver().count(cell) < 100] == []


@needs_triton
@pytest.mark.parametrize("op", OPS)
def test_each_dtype_and_layout_matches_its_reference(op):
    """On one GPU each; the smoke tier runs all cells."""
    op_cells = [cell for cell in cells() if short_name(cell) == op]
    random.Random(op).shuffle(op_cells)
    for cell in {(cell.get("dtype"), cell.get("layout")): cell for cell in op_cells}.values():
        assert_passes(job_of(any_target(cell)))


def test_every_target_runs_several_tiles_and_three_steps():
    sample = []
    for cell in cells():
        points = resolver().points(cell)
        sample += resolver().targets_at(cell, points.sample(points.count // 97, np.random.RandomState(0)))
    for job in make_jobs(resolver(), sample).jobs:
        params, sizes = job.target.params, job.problems[0].sizes
        tiles = math.ceil(sizes.get("m", sizes.get("queries")) / params["block_m"])
        depth = sizes.get("k") or sizes.get("keys") or sizes["n"] * sizes["slices"]
        steps = math.ceil(depth / params.get("block_k", params["block_n"]))
        assert tiles >= 2, job.target.id
        assert steps >= max(3, params.get("num_stages", 0) + 1), job.target.id


@pytest.mark.parametrize(
    ("file", "ops"),
    [
        ("gemm_universal.py", {"gemm_universal"}),
        ("fmha.py", {"fmha"}),
        ("block_scale_gemm.py", {"gemm_aquant", "gemm_bquant", "gemm_abquant"}),
        ("grouped_gemm.py", {"grouped_gemm", "grouped_gemm_rowcolquant", "grouped_gemm_tensorquant"}),
        ("tiles.py", set(OPS)),
    ],
)
def test_a_file_belongs_to_just_the_ops_that_use_it(file, ops):
    jobs = make_jobs(resolver(), map(any_target, {cell.op: cell for cell in cells()}.values())).jobs
    assert {short_name(job.target.cell) for job in jobs if f"kernels/{file}" in job.sources} == ops


def edit_yaml(path, change):
    document = yaml.safe_load(path.read_text("utf-8"))
    change(document)
    path.write_text(yaml.safe_dump(document, sort_keys=False), "utf-8")


@needs_triton
@pytest.mark.parametrize("gfx", ["gfx950", "gfx1201"])
def test_streamk_works_where_only_a_footnote_holds_it_back(bundled, gfx):
    edit_yaml(bundled / "matrix/notes.yaml", lambda document: document["notes"].pop(7))
    edit_yaml(
        bundled / "matrix/ops.yaml", lambda document: document["ops"]["streamk_gemm"]["notes"].remove(7)
    )
    edited = Resolver(load_matrix(bundled), "triton")
    cell = Cell.of("streamk_gemm", {"dtype": "fp8", "layout": "crr", "gfx": gfx})
    assert edited.count(cell) >= 100
    job = job_of(any_target(cell, edited), edited)
    assert build(job, bundled)[1] == ""
    assert_passes(job, bundled)


@needs_triton
def test_a_gpu_can_be_added_in_yaml_alone(bundled):
    def add_value(document):
        document["axes"]["gfx"]["values"]["gfx1100"] = {"label": "1100", "wave_size": 32, "lds_bytes": 65536}

    def add_attributes(document):
        known = document["backends"]["triton"]["attributes"]["gfx"]
        known["gfx1100"] = {**known["gfx1201"], "fp8_mma": False}

    edit_yaml(bundled / "matrix/axes.yaml", add_value)
    edit_yaml(bundled / "matrix/triton/backend.yaml", add_attributes)
    edit_yaml(
        bundled / "matrix/ops.yaml",
        lambda document: document["ops"]["gemm_universal"]["gfx"].append("gfx1100"),
    )
    edited = Resolver(load_matrix(bundled), "triton")
    cell = Cell.of("gemm_universal", {"dtype": "fp16", "layout": "rcr", "gfx": "gfx1100"})
    built, fault = build(job_of(next(edited.all_targets(cell)), edited), bundled)
    assert fault == ""
    assert built.facts["instruction"] == "v_wmma_f32_16x16x16_f16"
