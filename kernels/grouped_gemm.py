"""Independent products in one launch, each with its own sizes and its own place in memory.

A table has a row for each product: the address, rows, columns and pitch of A, of B and of C, and then
the addresses of any scales.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import (
    Array,
    Expected,
    Fixed,
    Input,
    Launch,
    Output,
    Setup,
    Table,
    Tensor,
    Trial,
    Values,
)
from kernels import references
from kernels.host import Gemm, options
from kernels.tiles import Matrix, corner, main_loop, plain_step, store_tile, tile_count

__all__ = ["grouped_trial", "trial"]


@triton.jit
def _read_matrix(
    entry: tl.tensor, TYPE: tl.constexpr, ROW_MAJOR: tl.constexpr, MULTIPLE: tl.constexpr
) -> tl.tuple:
    pointer = tl.multiple_of(tl.load(entry).to(tl.pointer_type(TYPE)), 16)
    rows = tl.multiple_of(tl.load(entry + 1).to(tl.int32), MULTIPLE)
    columns = tl.multiple_of(tl.load(entry + 2).to(tl.int32), MULTIPLE)
    pitch = tl.multiple_of(tl.load(entry + 3).to(tl.int32), 16)
    return Matrix(pointer, rows, columns, pitch if ROW_MAJOR else 1, 1 if ROW_MAJOR else pitch)


@triton.jit
def grouped_gemm(
    table: tl.tensor,
    table_stride: tl.tensor,
    groups: tl.tensor,
    kinds: tl.tuple,
    MULTIPLE: tl.constexpr,
    SCALE: tl.constexpr,
    T: tl.constexpr,
) -> None:
    """A persistent program visits every group. Otherwise each group has a row of the grid."""
    tile = tl.program_id(0)
    for visit in range(groups if T.persistent else 1):
        entry = table + (tl.program_id(1) + visit) * table_stride
        a = _read_matrix(entry, kinds[0][0], kinds[0][1], MULTIPLE)
        b = _read_matrix(entry + 4, kinds[1][0], kinds[1][1], MULTIPLE)
        c = _read_matrix(entry + 8, kinds[2][0], kinds[2][1], MULTIPLE)
        tiles = tile_count(c, T)
        for _ in range(tl.cdiv(tiles - tile, tl.num_programs(0))):
            row, column = corner(tile, c, T)
            total = main_loop(plain_step, (a, b), row, column, 0, a.columns, T)
            if SCALE is not None:  # the addresses of the scales follow the three matrices
                of_a = tl.load(entry + 12).to(tl.pointer_type(tl.float32))
                of_b = tl.load(entry + 13).to(tl.pointer_type(tl.float32))
                total = SCALE(total, (of_a, of_b), row, column, c, T)
            store_tile(c, row, column, total, T)
            tile += tl.num_programs(0)
        # The tiles of all groups form one sequence, so the overshoot is the first tile in the next group.
        tile -= tiles


def grouped_trial(
    setup: Setup,
    reference: Callable[..., Array],
    scale: Any = None,
    scales_for: Callable[[Gemm, str], Sequence[Input]] = lambda *_: (),
) -> Trial:
    """The first group has the problem's sizes. The others are a tile shorter in M and K, or in N."""
    first = Gemm.of(setup)
    tiling = first.tiling

    def shorter(size: int, block: int, by: int) -> int:
        return size - block * by if size > block * by else size

    products, inputs, outputs = [], [], []
    for group in range(setup.sizes.get("groups", 3)):
        m, k = shorter(first.m, tiling.m, group), shorter(first.k, tiling.k, group)
        product = Gemm.of(setup, [m, shorter(first.n, tiling.n, group // 2), k])
        products.append(product)
        inputs.append([product.a(f"a{group}"), product.b(f"b{group}"), *scales_for(product, str(group))])
        outputs.append(product.c(f"c{group}"))

    def entry(matrix: Tensor) -> list[int | Tensor]:
        return [matrix, *matrix.shape, max(matrix.strides)]

    def expected(values: Values) -> dict[Output, Expected]:
        results = {}
        for product, tensors, c in zip(products, inputs, outputs, strict=True):
            results[c] = product.expect(c, reference, [values[tensor] for tensor in tensors])
        return results

    rows = []
    for (a, b, *scales), c in zip(inputs, outputs, strict=True):
        rows.append([*entry(a), *entry(b), *entry(c), *scales])
    table = Table.of("table", rows)
    # The table holds bare addresses, so the type and the layout of A, B and C are compiled in.
    matrices = (*inputs[0][:2], outputs[0])
    kinds = tuple((np.dtype(matrix.dtype), Fixed(matrix.strides[1] == 1)) for matrix in matrices)
    multiple = 1 if setup.params["padding"] == "element" else 16
    grid = (first.resident_programs, 1) if tiling.persistent else (first.tiles, len(products))
    arguments = [table, table.strides[0], len(products), kinds, multiple, scale, tiling]
    launch = Launch(grouped_gemm, grid, arguments, options(setup))
    return Trial([launch], expected, sum(product.flops for product in products))


def trial(setup: Setup) -> Trial:
    return grouped_trial(setup, references.matmul)
