"""On a real GPU; skipped elsewhere."""

import importlib.util
import json
import subprocess
import sys

import pytest

from ck_matrix.backends.triton import probe
from ck_matrix.backends.triton.devices import find_gpus

GPUS = find_gpus() if importlib.util.find_spec("torch") else []
pytestmark = pytest.mark.skipif(not GPUS, reason="there is no GPU")


def test_nvidias_driver_and_pytorch_describe_the_same_gpus():
    if GPUS[0][1].vendor != "nvidia":
        pytest.skip("the GPU is not NVIDIA's")
    by_driver = subprocess.check_output([sys.executable, probe.__file__, "cuda"])
    by_pytorch = subprocess.check_output([sys.executable, probe.__file__, "torch"])
    assert json.loads(by_driver) == json.loads(by_pytorch)


def test_a_run_is_timed_and_names_the_card(user_root):
    done, results = user_root.run(numbers=("byte", "quarter"))
    assert done.exit_code == 0, done.stdout
    for result in results.values():
        assert result["ran_on"] in {device.name for device, _ in GPUS}
        assert result["verified"] == ("gfx942" in {card.arch for _, card in GPUS})
        assert result["verified"] != bool(result["differences"])
        assert result["runs"][0]["metrics"]["latency_ms"] > 0


def test_guard_bands_catch_a_write_past_the_end(user_root):
    user_root.edit("    row, index =", "    tl.store(result + 3, 7)\n    row, index =")
    _, results = user_root.run()
    assert results["single"]["error"] == "wrote outside its outputs: past the end of result, at byte 12 of 12"


def test_a_device_fault_costs_one_target(user_root):
    trap = "    if x.dtype.element_ty == tl.bfloat16:\n        tl.store((columns * 0).to(tl.int64).to(result.dtype), 7)\n"
    user_root.edit("    row, index =", trap + "    row, index =")
    _, results = user_root.run(numbers=("brain", "single"))
    assert results["brain"]["status"] == "crashed"
    assert results["single"]["status"] == "passed"
