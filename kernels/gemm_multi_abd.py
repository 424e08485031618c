"""C = (A0 + A1)·(B0 + B1) + D0 + D1."""

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Setup, Trial
from kernels import references
from kernels.host import Gemm, view
from kernels.tiles import load_a, load_b, load_tile, main_loop, next_corner, store_tile, turns

__all__ = ["trial"]


@triton.jit
def summing_step(
    total: tl.tensor, operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr
) -> tl.tensor:
    a0, a1, b0, b1 = operands
    a = load_a(a0, row, k, T) + load_a(a1, row, k, T)
    b = load_b(b0, k, column, T) + load_b(b1, k, column, T)
    return tl.dot(a, b, total)


@triton.jit
def gemm_multi_abd(operands: tl.tuple, d0: tl.tuple, d1: tl.tuple, c: tl.tuple, T: tl.constexpr) -> None:
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        total = main_loop(summing_step, operands, row, column, 0, operands[0].columns, T)
        total += load_tile(d0, row, column, T.m, T.n, T).to(tl.float32)
        total += load_tile(d1, row, column, T.m, T.n, T).to(tl.float32)
        store_tile(c, row, column, total, T)


def trial(setup: Setup) -> Trial:
    product = Gemm.of(setup)
    operands = [product.a("a0"), product.a("a1"), product.b("b0"), product.b("b1")]
    d0, d1, c = product.d("d0"), product.d("d1"), product.c()
    launch = product.launch(gemm_multi_abd, tuple(map(view, operands)), view(d0), view(d1), view(c))
    return product.trial([launch], c, references.multi_abd, [*operands, d0, d1], roundings=2)
