"""The `ck-dispatcher` back end, on the stand-in."""

import functools
import signal

import pytest

from ck_matrix import Project
from ck_matrix.backends.protocol import Verdict
from ck_matrix.model.targets import Problem
from tests.helpers import REPO, edit

PLAIN = "compv3_cshuffle_intrawave_False_False_False_False_64x64x64_1x4x1_16x16x16"
NAMES = {
    "gemm_universal": f"gemm_fp16_rcr_{PLAIN}",
    "gemm_preshuffle": "gemm_fp16_rcr_preshufflev2_cshuffle_default_False_False_False_False_64x64x64_1x4x1_16x16x16_preshuffle",
    "streamk_gemm": f"gemm_fp16_rcr_{PLAIN}_streamk",
    "grouped_gemm": f"gemm_fp16_rcr_{PLAIN}_grouped",
    "gemm_multi_d": f"gemm_fp16_rcrr_{PLAIN}_multid_MultiDAdd_d2",
    "gemm_multi_abd": f"gemm_fp16_rcrr_{PLAIN}_multiabd_a2_b2_d2_AddScale_AddScale_MultiDAdd",
}


@pytest.fixture
def dispatcher_job(job_of):
    return functools.partial(job_of, backend="ck-dispatcher")


@pytest.mark.parametrize("op", NAMES)
def test_each_variant_builds_under_cks_name_and_passes(ck, dispatcher_job, build, op):
    before = ck.snapshot()
    made = build(dispatcher_job(op))
    assert made.built.error == ""
    assert made.built.facts == {"ck_name": NAMES[op]}
    assert made.run() == Verdict("passed", metrics={"latency_ms": 0.5, "tflops": 2})
    assert ck.snapshot() == before


def test_a_reduction_other_than_atomic_is_in_the_name(dispatcher_job, build):
    facts = build(dispatcher_job("streamk_gemm", reduction_strategy="tree")).built.facts
    assert facts["ck_name"].endswith("_streamk_tree")


@pytest.mark.parametrize("op", ["gemm_universal", "grouped_gemm"])
def test_wrong_numbers_are_wrong(ck, dispatcher_job, build, op):
    ck.plant_in_dispatcher("WRONG")
    assert build(dispatcher_job(op)).run().status == "wrong"


@pytest.mark.parametrize(("op", "status"), [("gemm_universal", -3), ("grouped_gemm", -2)])
def test_a_problem_that_the_kernel_does_not_take_is_refused(dispatcher_job, build, op, status):
    verdict = build(dispatcher_job(op)).run(Problem({"m": 100, "n": 64, "k": 64}))
    assert verdict == Verdict("refused", f"kernel returned status {status}")


def test_a_fault_in_the_library_carries_its_signal(ck, dispatcher_job, build):
    ck.plant_in_dispatcher("SEGFAULT")
    verdict = build(dispatcher_job("streamk_gemm")).run()
    assert verdict.status == "crashed"
    assert verdict.signal == signal.SIGSEGV


def test_a_kernel_that_the_generator_leaves_out_fails_the_build(dispatcher_job, build):
    error = build(dispatcher_job(tile_m=192, warp_m=2, warp_tile_m=32)).built.error
    assert error.startswith("unified_gemm_codegen.py did not write gemm_fp16_rcr_")


def test_a_generator_that_drops_a_switch_fails_the_build(ck, dispatcher_job, build):
    edit(ck.checkout / "dispatcher/codegen/unified_gemm_codegen.py", "UsePersistentKernel", "Other")
    error = build(dispatcher_job(persistent=True)).built.error
    assert error == "unified_gemm_codegen.py wrote a kernel with no sign of persistent"


def test_the_generator_and_the_registry_are_watched(ck, dispatcher_job, build):
    inputs = build(dispatcher_job()).built.inputs
    assert str(ck.checkout / "dispatcher/codegen/unified_gemm_codegen.py") in inputs
    assert str(ck.checkout / "dispatcher/src/registry.cpp") in inputs


def test_a_checkout_without_the_variant_is_one_error(ck, dispatcher_job, refusal):
    source = "dispatcher/bindings/ctypes/multi_d_gemm_ctypes_lib.cpp"
    (ck.checkout / source).unlink()
    assert refusal(dispatcher_job("gemm_multi_d")) == f"the checkout {ck.checkout} lacks {source}"


def test_a_misspelt_variant(dispatcher_job, refusal):
    message = refusal(dispatcher_job(settings={"variants": {"gemm_universal": "plain"}}))
    assert message.startswith(
        "the ck-dispatcher back end's settings.variants.gemm_universal: 'plain' is not one of"
    )


def test_a_daily_run_is_verified(daily):
    outcome = daily(
        "--budget", "3", "--gfx", "942", "--op", "gemm_universal,gemm_multi_abd", backend="ck-dispatcher"
    )
    assert outcome.exit_code == 0
    assert [result["verified"] for result in outcome.results] == [True] * 3


def test_the_space_is_the_tile_engines_without_its_known_failures():
    project = Project.open(REPO)
    where = {"op": "grouped_gemm", "dtype": "fp16", "layout": "rcr", "gfx": "942"}

    def points(backend):
        return {target.id.removeprefix(backend): target.params for target in project.targets(backend, where)}

    tile_engine, dispatcher = points("ck"), points("ck-dispatcher")
    assert dispatcher.keys() < tile_engine.keys()
    for name in tile_engine.keys() - dispatcher.keys():
        assert tile_engine[name]["epilogue"] == "cshuffle"
        assert 192 in (tile_engine[name]["tile_m"], tile_engine[name]["tile_n"])
