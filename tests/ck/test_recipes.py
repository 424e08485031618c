"""Building and running each kind of tile engine op, on the stand-in."""

import json
import shutil
import signal
from dataclasses import replace

import pytest

from ck_matrix.backends.protocol import Verdict
from ck_matrix.model.targets import Problem
from tests.helpers import edit

BUILDER = "gemm_instance_builder.py"
FMHA_UTILS = "../../../dispatcher/python/fmha_utils.py"
RAGGED = Problem({"m": 100, "n": 768, "k": 768})


def test_values_outside_the_name_reach_the_builder(job_of, build):
    job = job_of("gemm_multi_d", k_block_per_cu=3)
    job = replace(job, needs={"GEMM_MULTI_D_ELEMENTWISE_FUNCTION": "add"})
    made = build(job, config='{"k_block_per_cu": 9, "num_d_tensors": 2, "problem": {}}')
    assert "kBlockPerCu = 3;" in made.header()
    assert '"elementwise_function": "add"' in made.header()
    assert json.loads((made.folder / "config.json").read_text())["num_d_tensors"] == 2


def test_arguments_are_added_but_cannot_switch_verification_off(ck, job_of, build):
    ck.plant("gemm_universal", "WRONG")
    assert build(job_of(), arguments="-repeat=77 -verify=0").run().status == "wrong"
    assert ck.take("ran")[0].startswith("0 77 ")


@pytest.mark.parametrize(("padded", "status"), [(False, "refused"), (True, "passed")])
def test_only_a_padded_kernel_takes_ragged_sizes(job_of, build, padded, status):
    assert build(job_of(pad_m=padded)).run(RAGGED).status == status


def test_mx_gemm_refuses_a_problem_although_it_exits_1(job_of, build, monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    verdict = build(job_of("mx_gemm", "gfx950")).run(RAGGED)
    assert verdict == Verdict("refused", "Wrong! Arguments not supported! Skipping gemm!")


def test_a_crash_carries_its_signal(ck, job_of, build):
    ck.plant("gemm_universal", "SEGFAULT")
    assert build(job_of()).run().signal == signal.SIGSEGV


def test_a_build_that_was_killed_carries_its_signal(ck, job_of, build):
    ck.edit("gemm", BUILDER, "import itertools", "import itertools, os; os.kill(os.getpid(), 9)")
    assert build(job_of()).built.signal == signal.SIGKILL


def test_a_builder_that_drops_the_padding_fails_the_build(job_of, build):
    error = build(job_of("gemm_multi_d", pad_n=True)).built.error
    assert error == "gemm_multi_d_instance_builder.py wrote kPadN = false, but the target has true"


@pytest.mark.parametrize("op", ["batched_contraction", "gemm_multi_d", "gemm_multi_abd"])
def test_a_builder_that_ignores_persistent_fails_the_build(job_of, build, op):
    error = build(job_of(op, persistent=True)).built.error
    assert error == f"{op}_instance_builder.py ignores persistent: it writes the same kernel without it"


def test_a_switch_may_take_effect_under_any_name(ck, job_of, build):
    ck.edit("gemm", BUILDER, "UsePersistentKernel", "StaysResident")
    assert build(job_of(persistent=True)).built.error == ""


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("static constexpr ck_tile::index_t WarpTileK = 8;", "WarpTileK = 8, but the target has 16"),
        (
            "using GemmPipeline = ck_tile::GemmPipelineAgBgCrMem<P>;",
            "the pipeline Mem, but the target has compv3",
        ),
    ],
)
def test_a_builder_that_writes_another_kernel_fails_the_build(ck, job_of, build, line, error):
    ck.edit("gemm", BUILDER, '"#pragma once",', f'"#pragma once", "{line}",')
    assert build(job_of()).built.error == f"gemm_universal_instance_builder.py wrote {error}"


def test_a_builder_that_rejects_its_flags_fails_the_build(job_of, build):
    job = job_of("streamk_gemm", settings={"ops": {"streamk_gemm": {"gpu_flag": "--gpu"}}})
    assert build(job).built.error == (
        "gemm_streamk_instance_builder.py ended with exit status 2: "
        "gemm_streamk_instance_builder.py: error: the following arguments are required: --gpu_targets"
    )


def test_a_builder_that_writes_another_header_fails_the_build(job_of, build):
    error = build(job_of(settings={"engine": {"header_prefix": "other_"}})).built.error
    assert error.startswith("gemm_universal_instance_builder.py did not write other_fp16_rcr_")


def test_a_failing_reduce_test_is_named(ck, job_of, build):
    header = ck.checkout / "test/ck_tile/reduce/test_multi_reduce2d_impl.hpp"
    edit(header, "i <= length", "i < length")
    made = build(job_of("multi_reduce2d"))
    assert made.built.facts == {"programs": 2}
    assert str(header) in made.built.inputs
    assert made.run() == Verdict(
        "wrong", "test_multiops_multiblock_128x128_4x1_32x128_8x8_4x8x8: Reduce.multiops_multiblock failed"
    )


def test_a_reduce_config_with_no_test_fails_the_build(ck, job_of, build):
    ck.edit("reduce", "configs/default_multi_reduce_config.json", "[4, 8, 8]", "")
    error = build(job_of("multi_reduce2d")).built.error
    assert error == "reduce_instance_builder.py lists no test for multiops_multiblock"


def test_fmha_builds_the_cells_dtype_outside_the_checkout(ck, job_of, build):
    before = ck.snapshot()
    made = build(job_of("fmha", dtype="bf16"))
    libraries = sorted(path.name for path in made.folder.glob("kernels/*"))
    assert libraries == ["fmha_fwd_bf16_no.so", "fmha_fwd_bf16_top_left.so"]
    assert str(ck.checkout / "include/ck_tile/core.hpp") in made.built.inputs
    assert not [path for path in made.folder.rglob("*") if path.is_symlink()]
    assert made.run() == Verdict("passed", metrics={"latency_ms": 0.5, "tflops": 2})
    assert ck.snapshot() == before


def test_an_fmha_kernel_that_writes_zeros_is_wrong_although_the_driver_passes_it(ck, job_of, build):
    ck.edit("fmha", FMHA_UTILS, "MAX_ERR = 0.001", "MAX_ERR = 0.53")
    assert build(job_of("fmha", dtype="fp8")).run() == Verdict(
        "wrong", "2 of 2 results are wrong, first fmha_fwd_fp8_no: max_err is 0.53, above 0.125"
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "error"),
    [
        (FMHA_UTILS, "return True", "return 'top' in name", "fmha_benchmark.py compiled 1 of 2 kernels"),
        ("configs/fwd_ci.json", '"no", "top_left"', "", "fmha_benchmark.py compiled 0 of 0 kernels"),
        (
            "configs/fwd_ci.json",
            "trait_config",
            "traits",
            "configs/fwd_ci.json is not a JSON object with a trait_config",
        ),
    ],
)
def test_fmha_must_compile_every_kernel(ck, job_of, build, name, old, new, error):
    ck.edit("fmha", name, old, new)
    assert build(job_of("fmha")).built.error == error


def test_an_fmha_driver_that_dies_leaves_no_report(ck, job_of, build):
    ck.edit("fmha", FMHA_UTILS, 'return "PASS"', "raise OSError('no GPU')")
    assert build(job_of("fmha")).run() == Verdict("crashed", "exit status 1: OSError: no GPU")


@pytest.mark.parametrize("missing", ["cmake", "make"])
def test_fmha_needs_the_tools_that_its_driver_runs(job_of, refusal, tmp_path, monkeypatch, missing):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in {"c++", "as", "ld", "cmake", "make"} - {missing}:
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    assert refusal(job_of("fmha")) == f"fmha_benchmark.py runs {missing}, which is not on PATH"
