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
        ("def trial", "def trials", "custom/squares.py: unknown function 'trial'; did you mean 'trials'?"),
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
        ('"num_warps": 1', '"ir_override": "x.ttir"', "unknown compiler option 'ir_override'"),
        (
            "[Launch(squares, (rows,), arguments, {",
            "0 * [Launch(squares, (rows,), arguments, {",
            "the trial has no launch",
        ),
        ("arange(0, WIDTH)", "arange(0, 3)", "ValueError: arange's range must be a power of 2"),
        ("import triton\n", "import triton as\n", "SyntaxError: invalid syntax (squares.py, line 3)"),
    ],
)
def test_a_failed_build_says_why(user_root, old, new, error):
    user_root.edit(old, new)
    assert build(user_root.job(), user_root.root)[1] == error


def build_as_old_triton_would(job, root, folder):
    with mock.patch("ck_matrix.backends.triton.compiling.MIXES_UP_GPUS", True):
        return TritonBackend(Context(root)).build(job, folder).error


def test_a_crash_of_a_compiling_child_costs_one_build(user_root, tmp_path):
    user_root.edit("import triton\n", "import os\nos._exit(3)\n")
    assert (
        in_worker(build_as_old_triton_would, user_root.job(), user_root.root, tmp_path)
        == "the compiler crashed"
    )
    assert in_worker(build_as_old_triton_would, find("batched_gemm", gfx="gfx942"), ROOT, tmp_path) == ""


def test_each_name_has_one_child_of_its_own():
    first, second, again = (in_worker(call_in_child, name, os.getpid) for name in "aba")
    assert first == again
    assert len({first, second, in_worker(os.getpid)}) == 3


def test_a_binary_does_not_depend_on_earlier_builds():
    # In one process of Triton 3.6, the second of these cannot be linked after the first.
    jobs = [find("fmha", dtype="fp8", gfx=gfx) for gfx in ("gfx950", "gfx90a", "gfx950")]
    first, second, third = (build(job) for job in jobs)
    assert first[1] == ""
    assert second[1] == ""
    assert third[0].facts == first[0].facts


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
        ("index < columns, other=0.0", "index < columns", "wrong", "result[0] is nan, not "),
        (
            "1e-5 * right",
            "2 * right",
            "crashed",
            "ValueError: the tolerance for result is so wide that zeros would pass",
        ),
        (
            "    values = ",
            "    tl.device_assert(row < 2, 'few rows')\n    values = ",
            "crashed",
            "AssertionError: few rows",
        ),
        (
            "index < columns",
            "index < tl.multiple_of(columns, 16)",
            "crashed",
            "ValueError: tl.multiple_of promises a multiple of 16, and was given 63",
        ),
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
def test_a_failed_run_says_why(user_root, old, new, status, error):
    user_root.edit(old, new)
    (verdict,) = interpret(user_root.job(), user_root.root)
    assert verdict.status == status
    assert verdict.error.startswith(error)


def interpret_integers(user_root, dtype, stored, expected):
    """The verdict on a kernel that stores `stored` in each row, or nothing if that is None."""
    store = "pass" if stored is None else f"tl.store(result + row, tl.full((), {stored}, tl.{dtype}))"
    user_root.edit("tl.store(result + row, tl.sum(values * values))", store)
    user_root.edit('number["wide"]', repr(dtype))
    user_root.edit("{result: Expected(right, 0 if", f"{{result: Expected([{expected}] * rows, 0 if True or")
    return next(interpret(user_root.job(), user_root.root))


@pytest.mark.parametrize(
    ("dtype", "stored", "expected", "status"),
    [
        ("int32", None, -1, "wrong"),
        ("uint8", None, 255, "wrong"),
        ("int32", -1, -1, "passed"),
        ("int64", 2**60, 2**60 + 1, "wrong"),
        ("int64", 2**60 + 1, 2**60 + 1, "passed"),
    ],
)
def test_integer_outputs_are_judged_exactly(user_root, dtype, stored, expected, status):
    assert interpret_integers(user_root, dtype, stored, expected).status == status


def test_a_trial_that_an_idle_kernel_would_pass_is_an_error(user_root):
    user_root.edit("(rows,))\n", "(rows,), zeroed=True)\n")
    verdict = interpret_integers(user_root, "int32", None, 0)
    assert verdict.error.endswith(
        "every output starts as zeros and is expected to stay so, which checks nothing"
    )


def test_the_launches_of_every_problem_are_compiled(user_root):
    user_root.edit('setup.params["width"]', "columns + 1")
    job = user_root.job()
    job = replace(job, problems=[*job.problems, Problem({"rows": 3, "columns": 2})])
    assert build(job, user_root.root)[1] == "ValueError: arange's range must be a power of 2"


def test_a_write_into_the_gap_between_rows_is_wrong(tmp_path):
    old, new = "rounded, _inside(matrix, row, column,", "rounded, _inside(matrix, row + 1, column - 1,"
    job = find("gemm_universal", padding="element")
    verdict = next(interpret(job, with_edit(tmp_path, "tiles.py", old, new)))
    assert verdict.error == f"wrote outside its outputs: at byte {2 * job.problems[0].sizes['n']} of c"


def test_a_kernels_own_differences_reach_the_verdict(user_root):
    user_root.edit("], reference)", "], reference, differences=(f'portable on {setup.vendor}',))")
    assert next(interpret(user_root.job(), user_root.root)).differences == ("portable on cpu",)


def test_an_edit_reaches_a_warm_worker(user_root):
    assert next(interpret(user_root.job(), user_root.root)).status == "passed"
    user_root.edit("** 2", "** 3")
    user_root.edit("1e-5 * right", "1e-5 * right**2")
    assert next(interpret(user_root.job(), user_root.root)).status == "wrong"


def test_the_roots_folder_wins_over_an_importable_package(user_root):
    # The workers can import the bundled `kernels`, and a package with __init__.py would usually win.
    assert next(interpret(find("batched_gemm"))).status == "passed"
    shutil.move(user_root.root / "custom", user_root.root / "kernels")
    user_root.edit("custom/", "kernels/", "matrix/matrix.yaml")
    assert next(interpret(user_root.job(), user_root.root)).status == "passed"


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
    assert verdict.status == "refused"
    assert verdict.error == error
