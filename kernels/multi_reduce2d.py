"""The sum and the sum of squares over the last two dimensions of a tensor, in one pass.

With one block to a row, each thread keeps its own sums and the block adds them up at the end. With more,
the blocks take the steps in turn and add their sums to the outputs atomically.
"""

import math

import numpy as np
import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Array, Expected, Input, Launch, Output, Setup, Trial, Values
from kernels import references
from kernels.host import extent, options
from kernels.tiles import Matrix, Tiling, load_tile, shifted
from kernels.tolerances import accumulation

__all__ = ["trial"]


@triton.jit
def multi_reduce2d(
    x: tl.tuple,
    slices: tl.tensor,
    slice_stride: tl.tensor,
    sums: tl.tensor,
    squares: tl.tensor,
    BLOCKS: tl.constexpr,
    T: tl.constexpr,
) -> None:
    """`x` is the first of the slices along the middle dimension."""
    row = tl.program_id(0) * T.m
    across = tl.cdiv(x.columns, T.n)
    total = tl.full((T.m, T.n), 0, tl.float32)
    total_of_squares = tl.full((T.m, T.n), 0, tl.float32)
    for step in range(tl.program_id(1), slices * across, BLOCKS):
        part = shifted(x, step // across * slice_stride)
        values = load_tile(part, row, step % across * T.n, T.m, T.n, T).to(tl.float32)
        total += values
        total_of_squares += values * values
    rows = row + tl.arange(0, T.m)
    if BLOCKS == 1:
        tl.store(sums + rows, tl.sum(total, 1), rows < x.rows)
        tl.store(squares + rows, tl.sum(total_of_squares, 1), rows < x.rows)
    else:
        tl.atomic_add(sums + rows, tl.sum(total, 1), rows < x.rows, sem="relaxed")
        tl.atomic_add(squares + rows, tl.sum(total_of_squares, 1), rows < x.rows, sem="relaxed")


def trial(setup: Setup) -> Trial:
    params, blocks = setup.params, setup.params["blocks_per_row"]
    tiling = Tiling(params["block_m"], params["block_n"], 1, masked=params["padding"] != "none")
    m, n = extent(setup, setup.sizes["m"], tiling.m), extent(setup, setup.sizes["n"], tiling.n)
    slices = setup.sizes.get("slices", 1)
    x = Input("x", params["a_type"], (m, slices, n), pitched=True)
    sums, squares = (Output(name, "float32", (m,), zeroed=blocks > 1) for name in ("sums", "squares"))

    def expected(values: Values) -> dict[Output, Expected]:
        def within(value: Array, partial_sums: Array) -> Expected:
            return Expected(value, accumulation(slices * n, x.dtype, setup.vendor) * partial_sums)

        total, total_of_squares = references.row_sums(values[x])
        return {
            sums: within(total, np.abs(total) + np.sqrt(total_of_squares)),
            squares: within(total_of_squares, total_of_squares),
        }

    first_slice = Matrix(x, m, n, x.strides[0], x.strides[2])
    arguments = [first_slice, slices, x.strides[1], sums, squares, blocks, tiling]
    launch = Launch(multi_reduce2d, (math.ceil(m / tiling.m), blocks), arguments, options(setup))
    return Trial([launch], expected, 3 * math.prod(x.shape))
