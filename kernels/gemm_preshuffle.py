"""C = A·B, with B reordered beforehand so that each 16×16 block of it is one run of memory."""

import functools
import math
from typing import Any

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Input, Setup, Trial
from kernels import references
from kernels.host import Gemm, view
from kernels.tiles import load_a, load_vector, main_loop, next_corner, store_tile, turns

__all__ = ["trial"]

SIDE = tl.constexpr(16)


@triton.jit
def shuffled_step(
    total: tl.tensor, operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr
) -> Any:
    a, panels, panel_stride, n = operands
    down, along = tl.arange(0, T.k)[:, None], tl.arange(0, T.n)[None, :]
    start = panels + (column // SIDE * panel_stride + k * SIDE)
    offsets = (along // SIDE * panel_stride + along % SIDE * SIDE) + (
        down // SIDE * (SIDE * SIDE) + down % SIDE
    )
    b = load_vector(start, offsets, (down < a.columns - k) & (along < n - column), T)
    return tl.dot(load_a(a, row, k, T), b, total)


@triton.jit
def gemm_preshuffle(
    a: tl.tuple, panels: tl.tensor, panel_stride: tl.tensor, c: tl.tuple, T: tl.constexpr
) -> None:
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        total = main_loop(shuffled_step, (a, panels, panel_stride, c.columns), row, column, 0, a.columns, T)
        store_tile(c, row, column, total, T)


def trial(setup: Setup) -> Trial:
    product, side = Gemm.of(setup), SIDE.value
    a, c = product.a(), product.c()
    shape = math.ceil(product.n / side), math.ceil(product.k / side) * side * side
    panels = Input("b", setup.params["b_type"], shape, pitched=True)
    launch = product.launch(gemm_preshuffle, view(a), panels, panels.strides[0], view(c))
    return product.trial([launch], c, functools.partial(references.preshuffled, n=product.n), [a, panels])
