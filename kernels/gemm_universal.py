"""C = A·B, with K in one piece or split among programs."""

import math

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Launch, Scratch, Setup, Trial
from kernels import references
from kernels.host import Gemm, view
from kernels.tiles import (
    Tiling,
    corner,
    load_tile,
    main_loop,
    next_corner,
    plain_step,
    shifted,
    store_tile,
    turns,
)

__all__ = ["trial"]


@triton.jit
def gemm(
    a: tl.tuple, b: tl.tuple, c: tl.tuple, split_stride: tl.tensor, SPLITS: tl.constexpr, T: tl.constexpr
) -> None:
    """With several splits, `c` is the first of as many matrices of partial sums."""
    if SPLITS == 1:
        k_begin, k_end, result = 0, a.columns, c
    else:
        # Each split takes a whole number of K steps.
        share = tl.cdiv(a.columns, SPLITS * T.k) * T.k
        k_begin = tl.program_id(1) * share
        k_end = tl.minimum(k_begin + share, a.columns)
        result = shifted(c, tl.program_id(1) * split_stride)
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        total = main_loop(plain_step, (a, b), row, column, k_begin, k_end, T)
        store_tile(result, row, column, total, T)


@triton.jit
def add_splits(
    partials: tl.tuple, c: tl.tuple, split_stride: tl.tensor, splits: tl.tensor, T: tl.constexpr
) -> None:
    row, column = corner(tl.program_id(0), c, T)
    total = tl.full((T.m, T.n), 0, tl.float32)
    for split in range(splits):
        total += load_tile(shifted(partials, split * split_stride), row, column, T.m, T.n, T)
    store_tile(c, row, column, total, T)


def trial(setup: Setup) -> Trial:
    product, splits = Gemm.of(setup), setup.params["k_splits"]
    a, b, c = product.a(), product.b(), product.c()
    if splits == 1:
        launches = [product.launch(gemm, view(a), view(b), view(c), 0, 1)]
    else:
        # Each split writes a float32 matrix, and a second kernel adds these up in a fixed order.
        partials = Scratch("partials", "float32", (splits, *c.shape), pitched=True)
        stride = partials.strides[0]
        strip = Tiling(32, 64, 1, masked=True)
        strips = math.ceil(product.m / strip.m) * math.ceil(product.n / strip.n)
        launches = [
            product.launch(gemm, view(a), view(b), view(partials), stride, splits, planes=splits),
            Launch(add_splits, (strips,), [view(partials), view(c), stride, splits, strip]),
        ]
    return product.trial(launches, c, references.matmul, [a, b])
