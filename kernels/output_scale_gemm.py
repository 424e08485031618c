"""Products that are scaled after the sum: by row and column, or by one factor for each operand."""

from typing import Any

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Input, Setup, Trial
from kernels import references
from kernels.host import Gemm, scales, view
from kernels.tiles import load_vector, main_loop, next_corner, plain_step, store_tile, turns

__all__ = ["by_row_and_column", "by_tensor", "rowcolquant", "scales_for", "tensor_quant"]


@triton.jit
def by_row_and_column(
    total: tl.tensor, factors: tl.tuple, row: tl.tensor, column: tl.tensor, c: tl.tuple, T: tl.constexpr
) -> tl.tensor:
    rows, columns = row + tl.arange(0, T.m), column + tl.arange(0, T.n)
    of_rows = load_vector(factors[0], rows, rows < c.rows, T)
    of_columns = load_vector(factors[1], columns, columns < c.columns, T)
    return total * of_rows[:, None] * of_columns[None, :]


@triton.jit
def by_tensor(
    total: tl.tensor, factors: tl.tuple, row: tl.tensor, column: tl.tensor, c: tl.tuple, T: tl.constexpr
) -> tl.tensor:
    return total * (tl.load(factors[0]) * tl.load(factors[1]))


@triton.jit
def output_scale_gemm(
    a: tl.tuple, b: tl.tuple, factors: tl.tuple, c: tl.tuple, SCALE: tl.constexpr, T: tl.constexpr
) -> None:
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        total = main_loop(plain_step, (a, b), row, column, 0, a.columns, T)
        store_tile(c, row, column, SCALE(total, factors, row, column, c, T), T)


def scales_for(product: Gemm, scale: Any, suffix: str = "") -> tuple[Input, Input]:
    m, n = (1, 1) if scale is by_tensor else (product.m, product.n)
    return scales(f"a_scales{suffix}", m), scales(f"b_scales{suffix}", n)


def _trial(setup: Setup, scale: Any) -> Trial:
    product = Gemm.of(setup)
    a, b, c, factors = product.a(), product.b(), product.c(), scales_for(product, scale)
    launch = product.launch(output_scale_gemm, view(a), view(b), factors, view(c), scale)
    return product.trial([launch], c, references.row_column_scaled, [a, b, *factors])


def rowcolquant(setup: Setup) -> Trial:
    return _trial(setup, by_row_and_column)


def tensor_quant(setup: Setup) -> Trial:
    return _trial(setup, by_tensor)
