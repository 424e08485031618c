"""What the driver makes of kernels and descriptions that are at fault."""

import os
import shutil
from dataclasses import replace
from unittest import mock

import pytest

from ck_matrix.backends.protocol import Context
from ck_matrix.backends.triton import TritonBackend
from ck_matrix.backends.triton.children import call_in_child
from ck_matrix.model.targets import Problem
from tests.kernels.workshop import ROOT, build, find, in_worker, interpret, needs_triton, with_edit

pytestmark = needs_triton


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("def trial", "def trials", "own/squares.py: unknown function 'trial'; did you mean 'trials'?"),
        ('"num_warps"', '"num_wraps"', "unknown compiler option 'num_wraps'; did you mean 'num_warps'?"),
        (
            '"num_warps": 1',
            '"num_warps": 32',
            "squares needs 2048 threads in a workgroup, and the limit is 1024",
        ),
        ("[x, x.strides[0], ", "[x, ", "TypeError: squares takes 5 arguments, not 4"),
        (
            "[x, x.strides[0], ",
            "[x, 'wide', ",
            "TypeError: squares cannot take 'wide' as a run-time argument",
        ),
        ("arange(0, WIDTH)", "arange(0, 3)", "ValueError: arange's range must be a power of 2"),
        ("import triton\n", "import triton as\n", "SyntaxError: invalid syntax (squares.py, line 3)"),
    ],
)
def test_a_failed_build_says_why(own, old, new, error):
    own.edit(old, new)
    assert build(own.job(), own.root)[1] == error


def build_as_old_triton_would(job, root, folder):
    with mock.patch("ck_matrix.backends.triton.compiling.MIXES_UP_GPUS", True):
        return TritonBackend(Context(root)).build(job, folder).error


def test_a_crash_of_a_compiling_child_costs_one_build(own, tmp_path):
    own.edit("import triton\n", "import os\nos._exit(3)\n")
    assert in_worker(build_as_old_triton_would, own.job(), own.root, tmp_path) == "the compiler crashed"
    assert in_worker(build_as_old_triton_would, find("batched_gemm", gfx="gfx942"), ROOT, tmp_path) == ""


def test_each_name_has_one_child_of_its_own():
    first, second, again = (in_worker(call_in_child, name, os.getpid) for name in "aba")
    assert first == again
    assert len({first, second, in_worker(os.getpid)}) == 3


def test_a_binary_does_not_depend_on_earlier_builds():
    # In one process of Triton 3.6, the second of these cannot be linked after the first.
    jobs = [find("fmha", dtype="fp8", gfx=gfx) for gfx in ("gfx950", "gfx90a", "gfx950")]
    first, second, third = (build(job) for job in jobs)
    assert (first[1], second[1], third) == ("", "", first)


def test_a_build_over_the_gpus_lds_fails():
    job = find("gemm_universal", gfx="gfx942", dtype="fp16", num_stages=2)
    built, fault = build(
        replace(job, attributes={**job.attributes, "gfx": {"wave_size": 64, "lds_bytes": 1024}})
    )
    assert fault == f"gemm needs {built.facts['lds_bytes']} bytes of LDS, and gfx942 has 1024"


@pytest.mark.parametrize(
    ("old", "new", "status", "error"),
    [
        ("result + row,", "result + row + 1,", "wrong", "wrote past the end of result, at byte 12 of 12"),
        ("result + row,", "result + row - 1,", "wrong", "wrote before the start of result, by 4 bytes"),
        ("result + row,", "result + row + 2**28,", "wrong", "wrote past the end of result"),
        ("result + row,", "x + row,", "wrong", "wrote outside its outputs: at byte 0 of x"),
        (
            "tl.store(result + row,",
            "tl.atomic_add(result + row + 1,",
            "wrong",
            "wrote past the end of result",
        ),
        ("(rows,), arguments", "(rows - 1,), arguments", "wrong", "result[2] is nan, not "),
        (
            "row * stride + index, index < columns",
            "index, index <= columns",
            "wrong",
            "result[0] is nan, not ",
        ),
        ("index < columns", "index <= columns", "wrong", "read past the end of x"),
        ('sizes["rows"]', 'sizes["lines"]', "refused", "the problem gives no size 'lines'"),
        ("(rows, columns), pitched", "(rows, 0), pitched", "refused", "x would have the shape (3, 0)"),
        ("(rows, columns), pitched", "(2**24, columns), pitched", "refused", "the tensors together exceed"),
        (
            "], columns, result",
            "], type(x.strides[0])(columns), result",
            "refused",
            "the kernel was built for mul",
        ),
        ("], columns, result", "], 2**31, result", "refused", "2147483648 does not fit in 32 bits"),
        ("return {result: ", "return {x: ", "crashed", "ValueError: a trial needs an Output"),
        (
            "1e-5 * right",
            "float('inf')",
            "crashed",
            "ValueError: the reference for result needs finite values",
        ),
        (
            ".sum(axis=1)",
            ".sum()",
            "crashed",
            "ValueError: the reference for result has the shape (), not (3,)",
        ),
    ],
)
def test_a_failed_run_says_why(own, old, new, status, error):
    own.edit(old, new)
    (verdict,) = interpret(own.job(), own.root)
    assert (verdict.status, verdict.error[: len(error)]) == (status, error)


def test_a_write_into_the_gap_between_rows_is_wrong(tmp_path):
    old, new = "rounded, _inside(matrix, row, column,", "rounded, _inside(matrix, row + 1, column - 1,"
    job = find("gemm_universal", padding="element")
    verdict = next(interpret(job, with_edit(tmp_path, "tiles.py", old, new)))
    assert verdict.error == f"wrote outside its outputs: at byte {2 * job.problems[0].sizes['n']} of c"


def test_a_kernels_own_differences_reach_the_verdict(own):
    own.edit("], reference)", "], reference, differences=(f'portable on {setup.vendor}',))")
    assert next(interpret(own.job(), own.root)).differences == ("portable on cpu",)


def test_an_edit_reaches_a_warm_worker(own):
    assert next(interpret(own.job(), own.root)).status == "passed"
    own.edit("** 2", "** 3")
    own.edit("1e-5 * right", "1e-5 * right**2")
    assert next(interpret(own.job(), own.root)).status == "wrong"


def test_the_roots_folder_wins_over_an_importable_package(own):
    # The workers can import the bundled `kernels`, and a package with __init__.py would usually win.
    assert next(interpret(find("batched_gemm"))).status == "passed"
    shutil.move(own.root / "own", own.root / "kernels")
    own.edit("own/", "kernels/", "matrix/matrix.yaml")
    assert next(interpret(own.job(), own.root)).status == "passed"


@pytest.mark.parametrize(
    ("op", "padding", "sizes", "error"),
    [
        ("gemm_universal", "none", {"m": 48}, "with padding=none, 48 must be a multiple of 32"),
        ("gemm_universal", "vector", {"k": 100}, "with padding=vector, 100 must be a multiple of 16"),
        ("mx_gemm", "vector", {"k": 48}, "k=48 must be a multiple of 32"),
        ("batched_contraction", "none", {"k1": 48}, "k1=48 must divide k=256"),
    ],
)
def test_a_bundled_kernel_refuses_sizes_that_it_was_not_built_for(op, padding, sizes, error):
    problem = Problem({"m": 256, "n": 256, "k": 256, **sizes})
    (verdict,) = interpret(replace(find(op, padding=padding), problems=[problem]))
    assert (verdict.status, verdict.error) == ("refused", error)
