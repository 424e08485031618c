"""C = A·B, with B reordered beforehand so that each 16×16 block of it is one run of memory."""

import functools
import math

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Fixed, Input, Setup, Trial
from kernels import references
from kernels.host import Gemm, view
from kernels.tiles import Matrix, load_a, load_vector, main_loop, next_corner, store_tile, turns

__all__ = ["trial"]

SIDE = tl.constexpr(16)


@triton.jit
def shuffled_step(
    total: tl.tensor, operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr
) -> tl.tensor:
    """The strides of B count from block to block."""
    a, b = operands
    down, along = tl.arange(0, T.k)[:, None], tl.arange(0, T.n)[None, :]
    start = b.pointer + (k // SIDE * b.row_stride + column // SIDE * b.column_stride)
    of_columns = along // SIDE * b.column_stride + along % SIDE * SIDE
    of_rows = down // SIDE * b.row_stride + down % SIDE
    tile = load_vector(start, of_columns + of_rows, (down < b.rows - k) & (along < b.columns - column), T)
    return tl.dot(load_a(a, row, k, T), tile, total)


@triton.jit
def gemm_preshuffle(a: tl.tuple, b: tl.tuple, c: tl.tuple, T: tl.constexpr) -> None:
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        total = main_loop(shuffled_step, (a, b), row, column, 0, a.columns, T)
        store_tile(c, row, column, total, T)


def trial(setup: Setup) -> Trial:
    product, side = Gemm.of(setup), SIDE.value
    a, c = product.a(), product.c()
    shape = math.ceil(product.n / side), math.ceil(product.k / side) * side * side
    panels = Input("b", setup.params["b_type"], shape, pitched=True)
    b = Matrix(panels, product.k, product.n, Fixed(side * side), panels.strides[0])
    launch = product.launch(gemm_preshuffle, view(a), b, view(c))
    return product.trial([launch], c, functools.partial(references.preshuffled, n=product.n), [a, panels])
