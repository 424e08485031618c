"""The repaired interpreter against ml_dtypes. Functions that import Triton run in its worker."""

import subprocess
import sys

import numpy as np
import pytest

from tests.kernels.workshop import in_worker, needs_triton

pytestmark = needs_triton
ml_dtypes = pytest.importorskip("ml_dtypes")

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]


def cast(values, target, toward_zero=False):
    from triton.runtime import interpreter

    from ck_matrix.backends.triton.arguments import triton_type
    from ck_matrix.backends.triton.repairs import repair

    repair()
    source = triton_type(values.dtype.name)
    handle = interpreter.TensorHandle(values.view(interpreter._get_np_dtype(source)), source)
    rounding = interpreter._ir.ROUNDING_MODE.RTZ if toward_zero else None
    return interpreter.interpreter_builder.create_fp_to_fp(handle, triton_type(target), rounding).data.view(
        target
    )


@pytest.mark.parametrize("dtype", NARROW)
def test_every_code_is_read_right(dtype):
    size = np.dtype(dtype).itemsize
    codes = np.arange(256**size, dtype=f"u{size}").view(dtype)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(in_worker(cast, codes, "float32", interpreting=True), codes.astype("f"))


@pytest.mark.parametrize("dtype", NARROW)
def test_casts_round_to_nearest_or_toward_zero(dtype):
    values = np.random.default_rng(0).normal(0, 20, 4096).astype(np.float32)
    nearest = in_worker(cast, values, dtype, interpreting=True).astype("f")
    np.testing.assert_array_equal(nearest, values.astype(dtype).astype("f"))
    truncated = in_worker(cast, values, dtype, True, interpreting=True)
    following = (truncated.view(f"u{truncated.itemsize}") + 1).view(dtype)
    assert (np.abs(truncated.astype("f")) <= np.abs(values)).all()
    assert (np.abs(following.astype("f")) > np.abs(values)).all()


def test_fp8_saturates():
    rounded = in_worker(cast, np.float32([1000, -1000]), "float8_e4m3fn", interpreting=True)
    assert rounded.astype("f").tolist() == [448, -448]


@pytest.mark.parametrize("method", ["create_dot", "binary_op"])
def test_the_self_test_fails_where_a_repair_has_not_taken_hold(method):
    code = f"""
from ck_matrix.backends.triton.repairs import InterpreterBuilder, repair, self_test
as_shipped = InterpreterBuilder.{method}
repair()
print("repaired")
InterpreterBuilder.{method} = as_shipped
self_test()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "repaired\n"
    assert "fails its self-test for bfloat16" in done.stderr
