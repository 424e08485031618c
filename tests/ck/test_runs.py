"""Whole runs on the stand-in, through the command line."""

import json
import shutil

import pytest

from tests.helpers import edit, results_of
from tests.standin import ENGINES


def by_op(outcome, key):
    assert len({result["op"] for result in outcome.results}) == len(outcome.results)
    return {result["op"]: result[key] for result in outcome.results}


ONE_CELL = ("--tier", "smoke", "--dtype", "fp16", "--layout", "rcr", "--gfx", "942")


def test_a_daily_plan_builds_exactly_its_targets_and_runs_each_on_its_own_gfx(ck, daily, monkeypatch):
    gpus = ["gfx942", "gfx950", "gfx942"]
    monkeypatch.setenv("STANDIN_GPUS", " ".join(gpus))
    before = ck.snapshot()
    outcome = daily("--budget", "6", "--jobs", "2")

    assert outcome.exit_code == 0
    assert len(outcome.results) == 24
    assert ck.take("linked") == sorted(
        f"{result['gfx']} {result['facts']['ck_name']}" for result in outcome.results
    )
    assert ck.snapshot() == before
    ran = [result for result in outcome.results if result["gfx"] in gpus]
    assert {(gpus[int(line[0])], f"benchmark_{line.split()[2]}") for line in ck.take("ran")} == {
        (result["gfx"], result["facts"]["ck_name"]) for result in ran
    }
    for result in ran:
        assert result["verified"] or result["status"] == "known-failure"
        assert result["ran_on"].startswith(result["gfx"])
    assert {(result["status"], result["ran_on"]) for result in outcome.results if result not in ran} == {
        ("built", None)
    }
    assert "12 built for gfx1201, gfx90a and not run" in outcome.stdout
    figures = {tuple(run["metrics"]) for result in ran if result["verified"] for run in result["runs"]}
    assert figures == {("latency_ms", "tflops", "bandwidth_gbs")}


def test_every_engine_builds_and_passes(ck, cli, bundled):
    listed = cli("sample", "--backend", "ck", "--tier", "smoke", "--gfx", "942,950", root=bundled).stdout
    ids_by_op = {}
    for target in json.loads(listed)["targets"]:
        if not may_be_known_to_fail(target):
            ids_by_op[target["op"]] = target["id"]
    chosen = [f"--target={target_id}" for target_id in ids_by_op.values()]
    outcome = cli("run", *chosen, "--ck-root", ck.checkout, "--out", bundled / "run", root=bundled)
    assert [result["verified"] for result in results_of(bundled / "run")] == [True] * (len(ENGINES) + 2)
    assert outcome.exit_code == 0


def may_be_known_to_fail(target):
    return 192 in (target["params"].get("tile_m"), target["params"].get("tile_n"))


def test_each_way_of_failing_is_told_apart(ck, daily, bundled):
    faults = {
        "gemm_universal": "WRONG",
        "gemm_multi_d": "REFUSE",
        "gemm_preshuffle": "SEGFAULT",
        "batched_gemm": "HANG",
        "batched_contraction": "COMPILE_ERROR",
        "grouped_gemm": "GARBLE",
    }
    for op, fault in faults.items():
        ck.plant(op, fault)
    (bundled / "matrix/ck/known.yaml").write_text("format: 1\n")
    edit(bundled / "matrix/ck/spaces.yaml", "ops: [batched_gemm]", "ops: [batched_gemm]\n    run_timeout: 1")
    outcome = daily(*ONE_CELL, "--op", ",".join(faults))

    assert outcome.exit_code == 1
    statuses, errors = by_op(outcome, "status"), by_op(outcome, "error")
    assert [statuses[op] for op in faults] == [
        "wrong",
        "refused",
        "crashed",
        "timed-out",
        "build-failed",
        "crashed",
    ]
    assert errors["gemm_universal"].startswith("CK's verification failed: max err: ")
    assert errors["gemm_multi_d"] == "Wrong! Arguments not supported! Skipping gemm!"
    assert errors["gemm_preshuffle"].startswith("signal 11 (Segmentation fault")
    assert "a planted fault" in errors["batched_contraction"]
    assert errors["grouped_gemm"] == "unrecognised output: no verification result"
    assert "-verify=1" in by_op(outcome, "log")["gemm_universal"]


def test_only_what_a_change_touches_is_rebuilt(ck, daily):
    def rebuilt():
        outcome = daily(*ONE_CELL, "--op", "gemm_universal,gemm_multi_d,streamk_gemm", "--build-only")
        built = sorted(op for op, cached in by_op(outcome, "cached").items() if not cached)
        assert outcome.exit_code == 0
        assert len(ck.take("linked")) == len(built)
        return built

    everything = ["gemm_multi_d", "gemm_universal", "streamk_gemm"]
    assert rebuilt() == everything
    assert rebuilt() == []
    ck.edit("gemm_multi_d", "{op}_profiler.hpp", "#pragma once", "#pragma once\n// changed")
    assert rebuilt() == ["gemm_multi_d"]
    ck.edit("gemm_streamk", "{op}_instance_builder.py", "import runpy", "import runpy  # changed")
    assert rebuilt() == ["streamk_gemm"]
    ck.edit("gemm", "../../../include/ck_tile/core.hpp", "#pragma once", "#pragma once\n// changed")
    assert rebuilt() == everything


@pytest.mark.parametrize("missing", ["checkout", "compiler", "builder"])
def test_what_is_missing_is_one_error_before_any_work(ck, daily, monkeypatch, missing):
    builder = "tile_engine/ops/gemm/gemm_multi_d/gemm_multi_d_instance_builder.py"
    if missing == "checkout":
        shutil.rmtree(ck.checkout)
        message = f"{ck.checkout} is not a CK checkout: there is no such folder"
    elif missing == "compiler":
        (ck.rocm / "bin/amdclang++").unlink()
        monkeypatch.setenv("PATH", str(ck.rocm))
        message = (
            "no HIP compiler: neither amdclang++ nor hipcc was found; "
            "set ROCM_PATH or pass --set compiler=PATH"
        )
    else:
        (ck.checkout / builder).unlink()
        message = f"the checkout {ck.checkout} lacks {builder}"
    outcome = daily(*ONE_CELL)
    assert outcome.exit_code == 2
    assert outcome.results is None
    assert ck.take("linked") == []
    assert [line for line in outcome.stderr.splitlines() if "error" in line.split(":")] == [
        f"error: {message}"
    ]


@pytest.mark.parametrize("backend", ["ck", "ck-dispatcher"])
def test_a_pass_in_an_emulator_says_so_and_is_not_verified(daily, tmp_path, monkeypatch, backend):
    emulator = tmp_path / "gpu-sim"
    emulator.write_text('#!/bin/sh\nexport STANDIN_GPUS=$1\necho "$1" > "$0.used"\nshift\nexec "$@"\n')
    emulator.chmod(0o755)
    monkeypatch.setenv("STANDIN_GPUS", "")
    outcome = daily(
        *ONE_CELL, "--op", "gemm_multi_abd", "--set", f"emulator={emulator} {{gfx}}", backend=backend
    )

    (result,) = outcome.results
    assert (tmp_path / "gpu-sim.used").read_text() == "gfx942\n"
    assert result["status"] == "passed"
    assert result["ran_on"] == "emulator (gpu-sim)"
    assert not result["verified"]
    assert not any(attempt["metrics"] for attempt in result["runs"])


def test_a_gpu_that_is_like_another_is_built_with_the_others_defines(daily, bundled):
    # gfx942 stands for a new GPU here, since the stand-in knows no others.
    edit(bundled / "matrix/ck/build.yaml", "          gfx942: [", "          gfx940: [")
    edit(bundled / "matrix/axes.yaml", "gfx942: {label: 942,", "gfx942: {like: gfx90a, label: 942,")
    (result,) = daily(*ONE_CELL, "--op", "batched_gemm").results
    assert result["verified"]
