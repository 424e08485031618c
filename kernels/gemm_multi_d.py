"""C = (A·B) ∘ D0 ∘ D1, where ∘ adds or multiplies element by element."""

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Setup, Trial
from kernels import references
from kernels.host import Gemm, view
from kernels.tiles import load_tile, main_loop, next_corner, plain_step, store_tile, turns

__all__ = ["trial"]


@triton.jit
def gemm_multi_d(
    a: tl.tuple, b: tl.tuple, d0: tl.tuple, d1: tl.tuple, c: tl.tuple, MULTIPLY: tl.constexpr, T: tl.constexpr
) -> None:
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        total = main_loop(plain_step, (a, b), row, column, 0, a.columns, T)
        first = load_tile(d0, row, column, T.m, T.n, T).to(tl.float32)
        second = load_tile(d1, row, column, T.m, T.n, T).to(tl.float32)
        store_tile(c, row, column, total * first * second if MULTIPLY else total + first + second, T)


def trial(setup: Setup) -> Trial:
    product, multiply = Gemm.of(setup), setup.params["combine"] == "multiply"
    inputs, c = [product.a(), product.b(), product.d("d0"), product.d("d1")], product.c()
    launch = product.launch(gemm_multi_d, *map(view, inputs), view(c), multiply)
    return product.trial(
        [launch], c, references.multi_d_multiply if multiply else references.multi_d_add, inputs
    )
