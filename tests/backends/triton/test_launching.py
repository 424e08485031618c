"""The GPU path with this process's memory standing in for the card's, and Python for the binary."""

import ctypes
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from ck_matrix.backends.protocol import Context, Device
from ck_matrix.backends.triton import TritonBackend
from ck_matrix.backends.triton.cards import Card
from tests.kernels.workshop import in_worker, needs_triton

pytestmark = needs_triton

NATIVE, OTHER = Card("amd", "gfx942", 64, 65536), Card("nvidia", "sm_90", 32, 232448)


class Block(np.ndarray):
    def data_ptr(self):
        return self.ctypes.data

    def copy_(self, source):
        self[:] = source

    def zero_(self):
        pass

    def cpu(self):
        return SimpleNamespace(numpy=lambda: np.array(self))


def run_on(card, root, job, folder, rows_written=3, lds_bytes=None, edit=None):
    """In a worker: build, then run with a function in place of the binary."""
    torch = mock.Mock(empty=lambda size, **_: np.empty(size, np.uint8).view(Block), from_numpy=np.asarray)
    torch.cuda.Event().elapsed_time.return_value = 0.5

    def squares(x, stride, columns, result, _width):
        rows = np.ctypeslib.as_array((ctypes.c_float * (4 * stride)).from_address(x)).reshape(4, stride)
        sums = np.square(rows[:rows_written, :columns]).sum(axis=1)
        ctypes.memmove(result, sums.ctypes.data, sums.nbytes)

    backend = TritonBackend(Context(root))
    backend._cards = {card.arch: card}
    assert backend._build(job, Path(folder)).error == ""
    if edit:
        (root / "custom/squares.py").write_text((root / "custom/squares.py").read_text().replace(*edit))
    if lds_bytes is not None:
        backend._cards = {card.arch: Card(card.vendor, card.arch, card.wave_size, lds_bytes)}
    device = Device("stand-in", card.arch)
    sys.modules["torch"] = torch
    try:
        with (
            mock.patch.dict("os.environ", CK_MATRIX_GPU="1"),
            mock.patch("triton.runtime.driver", mock.Mock()),
            mock.patch("triton.compiler.CompiledKernel.__getitem__", return_value=squares),
        ):
            sys.modules.pop("ck_matrix.backends.triton.gpu", None)
            backend.warm_up(device)
            torch.cuda.set_device.assert_called_once_with(1)
            return backend.run(job, job.problems[0], Path(folder), device)
    finally:
        del sys.modules["torch"]


@pytest.fixture
def run(user_root, tmp_path):
    (tmp_path / "build").mkdir()
    return lambda card, *more: in_worker(
        run_on, card, user_root.root, user_root.job(), tmp_path / "build", *more
    )


def test_a_pass_on_its_own_gpu_is_timed_and_has_no_differences(run):
    verdict = run(NATIVE)
    assert verdict.status == "passed"
    assert verdict.differences == ()
    assert verdict.metrics["latency_ms"] == 0.5
    assert verdict.metrics["bandwidth_gbs"] == pytest.approx(4 * (3 * 63 + 3) / 0.5e6)


def test_a_pass_on_another_gpu_names_what_differs(run):
    verdict = run(OTHER)
    assert verdict.status == "passed"
    assert verdict.differences == ("compiled for sm_90", "without the AMD option waves_per_eu")


def test_a_guard_band_catches_a_write_past_the_end(run):
    verdict = run(NATIVE, 4)
    assert verdict.error == "wrote outside its outputs: past the end of result, at byte 12 of 12"
    assert verdict.status == "wrong"
    assert verdict.metrics == {}


def test_a_binary_is_compiled_again_if_its_code_has_changed(run):
    verdict = run(NATIVE, 3, None, ("values * values", "values * values + 1"))
    assert verdict.differences == (
        "squares was compiled again, as its code or constants changed after the build",
    )


def test_the_old_binary_is_not_run_if_the_new_code_does_not_compile(run):
    verdict = run(NATIVE, 3, None, ("arange(0, WIDTH)", "arange(0, 3)"))
    assert verdict.error.startswith("it does not compile for gfx942")


@pytest.mark.parametrize(
    ("card", "lds_bytes", "edit", "error"),
    [
        (NATIVE, None, ('params["width"]', 'params["width"] * 2'), "squares was built with other types"),
        (
            OTHER,
            None,
            ('params["width"]', 'params["width"] + 1'),
            "it does not compile for sm_90: ValueError",
        ),
        (OTHER, -1, None, "squares needs 0 bytes of LDS, and sm_90 has -1"),
    ],
)
def test_what_the_card_cannot_run_is_refused(run, card, lds_bytes, edit, error):
    verdict = run(card, 3, lds_bytes, edit)
    assert verdict.status == "refused"
    assert verdict.error.startswith(error)
