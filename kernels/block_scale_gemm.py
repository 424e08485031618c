"""Products in which A, B or both carry a float32 scale for each group of 128 along K."""

import math

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Array, Setup, Trial
from kernels import references
from kernels.host import Gemm, scales, view
from kernels.tiles import load_a, load_b, load_vector, main_loop, next_corner, store_tile, turns

__all__ = ["abquant", "aquant", "bquant"]

GROUP_K = tl.constexpr(128)


@triton.jit
def scaled_step(
    total: tl.tensor, operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr
) -> tl.tensor:
    tl.static_assert(GROUP_K % T.k == 0, "a K step must lie within one group")
    # The operands are A, B, their scales or None, and the number of B's columns that share a scale.
    a, b = operands[0], operands[1]
    part = tl.dot(load_a(a, row, k, T), load_b(b, k, column, T))
    group = k // GROUP_K
    if operands[2] is not None:
        a_scales, rows = operands[2], row + tl.arange(0, T.m)
        part *= load_vector(a_scales.pointer + group, rows * a_scales.row_stride, rows < a.rows, T)[:, None]
    if operands[3] is not None:
        b_scales, columns = operands[3], column + tl.arange(0, T.n)
        start = b_scales.pointer + group * b_scales.row_stride
        part *= load_vector(start, columns // operands[4], columns < b.columns, T)[None, :]
    return total + part


@triton.jit
def block_scale_gemm(
    a: tl.tuple,
    b: tl.tuple,
    a_scales: tl.tuple,
    b_scales: tl.tuple,
    c: tl.tuple,
    GROUP_N: tl.constexpr,
    T: tl.constexpr,
) -> None:
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        total = main_loop(scaled_step, (a, b, a_scales, b_scales, GROUP_N), row, column, 0, a.columns, T)
        store_tile(c, row, column, total, T)


def _trial(setup: Setup, *, scale_a: bool, scale_b: bool) -> Trial:
    product, group_n = Gemm.of(setup), setup.params.get("scale_width", 1)
    a, b, c = product.a(), product.b(), product.c()
    groups = math.ceil(product.k / GROUP_K.value)
    a_scales = scales("a_scales", int(product.m), groups) if scale_a else None
    b_scales = scales("b_scales", groups, math.ceil(product.n / group_n)) if scale_b else None

    def reference(a: Array, b: Array, *given: Array) -> Array:
        # Only the scales that the op has are passed.
        of_a, of_b = given[0] if scale_a else None, given[-1] if scale_b else None
        return references.block_scaled(a, b, of_a, of_b, GROUP_K.value, group_n)

    views = [tensor and view(tensor) for tensor in (a, b, a_scales, b_scales, c)]
    launch = product.launch(block_scale_gemm, *views, group_n)
    return product.trial([launch], c, reference, [a, b, *filter(None, (a_scales, b_scales))])


def aquant(setup: Setup) -> Trial:
    return _trial(setup, scale_a=True, scale_b=False)


def bquant(setup: Setup) -> Trial:
    return _trial(setup, scale_a=False, scale_b=True)


def abquant(setup: Setup) -> Trial:
    return _trial(setup, scale_a=True, scale_b=True)
