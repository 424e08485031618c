"""On a real GPU; skipped elsewhere."""

import importlib.util

import pytest

from ck_matrix.backends.triton.devices import find_gpus

GPUS = find_gpus() if importlib.util.find_spec("torch") else []
pytestmark = pytest.mark.skipif(not GPUS, reason="there is no GPU")


def test_a_run_is_timed_and_names_the_card(own):
    done, results = own.run(numbers=("byte", "quarter"))
    assert done.exit_code == 0, done.stdout
    for result in results.values():
        assert result["ran_on"] in {device.name for device, _ in GPUS}
        assert result["verified"] == ("gfx942" in {card.arch for _, card in GPUS})
        assert result["verified"] != bool(result["differences"])
        assert result["runs"][0]["metrics"]["latency_ms"] > 0


def test_guard_bands_catch_a_write_past_the_end(own):
    own.edit("    row, index =", "    tl.store(result + 3, 7)\n    row, index =")
    _, results = own.run()
    assert results["single"]["error"] == "wrote outside its outputs: past the end of result, at byte 12 of 12"


def test_a_device_fault_costs_one_target(own):
    trap = "    if x.dtype.element_ty == tl.bfloat16:\n        tl.store((columns * 0).to(tl.int64).to(result.dtype), 7)\n"
    own.edit("    row, index =", trap + "    row, index =")
    _, results = own.run(numbers=("brain", "single"))
    assert (results["brain"]["status"], results["single"]["status"]) == ("crashed", "passed")
