"""A user's own kernel, through the command line."""

import subprocess
import sys

import pytest

from tests.kernels.workshop import needs_triton

pytestmark = needs_triton
CPU = "--set", "device=interpreter"


def test_importing_the_driver_leaves_triton_and_pytorch_alone():
    code = "import sys, ck_matrix.backends.triton; print({'triton', 'torch', 'ml_dtypes'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_kernel_is_built_checked_and_cached(user_root, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "tritons-own"))
    numbers = "single", "brain", "byte", "quarter"
    done, results = user_root.run(*CPU, numbers=numbers)
    assert done.exit_code == 0, done.stdout
    for result in results.values():
        assert result["status"] == "passed"
        assert result["ran_on"] == "interpreter"
        assert not result["verified"]
        assert not result["cached"]
        assert result["facts"]["registers"] > 0
        assert result["facts"]["spills"] == 0
        assert result["facts"]["instruction"] is None
    assert len({result["facts"]["code_object"] for result in results.values()}) == len(numbers)
    binaries = [path.read_bytes() for path in (tmp_path / "build-cache").glob("**/*.hsaco")]
    assert [data[:4] for data in binaries] == [b"\x7fELF"] * len(numbers)
    assert all(b"gfx942" in data for data in binaries)
    assert not (tmp_path / "tritons-own").exists()
    assert not list(user_root.root.glob("**/__pycache__"))

    _, results = user_root.run("--build-only")
    assert results["single"]["status"] == "built"
    assert results["single"]["cached"]

    user_root.edit("values * values", "values * values + 1")
    done, results = user_root.run(*CPU)
    assert done.exit_code == 1
    assert results["single"]["status"] == "wrong"
    assert not results["single"]["cached"]
    assert results["single"]["error"].endswith("; 3 of 3 elements differ")


def test_a_hang_costs_one_target(user_root):
    spin = "    if x.dtype.element_ty == tl.float32:\n        while columns > 0:\n            tl.store(result, 0)\n"
    user_root.edit("    row, index =", spin + "    row, index =")
    done, results = user_root.run(*CPU, "--timeout", "8s", numbers=("single", "byte"))
    assert done.exit_code == 1
    assert results["single"]["status"] == "timed-out"
    assert results["byte"]["status"] == "passed"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "squares.py:trial",
            "squares.py",
            "the Triton space of squares needs `settings: {kernel: FILE.py:FUNCTION}`",
        ),
        ("    sources: [custom/squares.py]\n", "", "must list custom/squares.py under `sources`"),
        ("wave_size: 64, ", "", "chip gfx942 needs a whole number as its attribute 'wave_size'"),
        ("    device: true\n", "", "squares has no device axis"),
    ],
)
def test_a_space_that_the_driver_cannot_use_is_bad_input(user_root, old, new, message):
    user_root.edit(old, new, "matrix/matrix.yaml")
    done, _ = user_root.run(*CPU)
    assert done.exit_code == 2
    assert message in done.stderr


def test_an_unknown_device_is_bad_input(user_root):
    done, _ = user_root.run("--set", "device=interpeter")
    assert done.exit_code == 2
    assert "--set device: unknown device 'interpeter'; did you mean 'interpreter'?" in done.stderr


def test_an_unknown_option_is_bad_input(user_root):
    done, _ = user_root.run("--set", "devise=gpu")
    assert done.exit_code == 2
    assert "--set: unknown option 'devise'; did you mean 'device'?" in done.stderr


def test_an_override_of_the_gpu_is_refused(user_root, monkeypatch):
    monkeypatch.setenv("TRITON_OVERRIDE_ARCH", "gfx90a")
    done, _ = user_root.run("--build-only")
    assert done.exit_code == 2
    assert "TRITON_OVERRIDE_ARCH would compile every target for one GPU" in done.stderr


def test_without_triton_it_says_what_to_install(user_root, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    done, _ = user_root.run()
    assert done.exit_code == 2
    assert "needs triton: install ck-matrix with its `kernels` extra" in done.stderr
    assert 'pip install ".[kernels]"' in done.stderr


def test_an_old_triton_is_named(user_root, monkeypatch, tmp_path):
    (tmp_path / "old/triton").mkdir(parents=True)
    (tmp_path / "old/triton/__init__.py").write_text("__version__ = '3.5.1'\n")
    monkeypatch.delitem(sys.modules, "triton", raising=False)
    monkeypatch.syspath_prepend(tmp_path / "old")
    done, _ = user_root.run()
    assert done.exit_code == 2
    assert "needs Triton 3.6 or later, not 3.5.1" in done.stderr
