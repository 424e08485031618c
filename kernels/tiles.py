"""Device code that the kernels share: moving tiles, handing them out, and the main loop over K."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import triton
import triton.language as tl

__all__ = [
    "Matrix",
    "Tiling",
    "corner",
    "load_a",
    "load_b",
    "load_tile",
    "load_vector",
    "main_loop",
    "next_corner",
    "plain_step",
    "shifted",
    "store_tile",
    "tile_count",
    "turns",
]


class Matrix(NamedTuple):
    pointer: Any
    rows: Any
    columns: Any
    row_stride: Any
    column_stride: Any


@dataclass(frozen=True, slots=True)
class Tiling:
    """What is compiled in. Kernels call it `T`."""

    m: int
    n: int
    k: int
    masked: bool
    """Whether a tile may hang over the edge of its matrix."""
    persistent: bool = False
    """Whether a program works through several tiles."""
    group_m: int = 1
    """How many rows of tiles are walked together, so that they share B in the cache."""


@triton.jit
def shifted(matrix: tl.tuple, offset: tl.tensor) -> tl.tuple:
    return Matrix(
        matrix.pointer + offset, matrix.rows, matrix.columns, matrix.row_stride, matrix.column_stride
    )


@triton.jit
def _window(
    matrix: tl.tuple, row: tl.tensor, column: tl.tensor, HEIGHT: tl.constexpr, WIDTH: tl.constexpr
) -> tl.tensor:
    # The offsets inside a tile are the same at every K step, so only a scalar moves in the main loop.
    start = matrix.pointer + (row * matrix.row_stride + column * matrix.column_stride)
    return start + (
        tl.arange(0, HEIGHT)[:, None] * matrix.row_stride
        + tl.arange(0, WIDTH)[None, :] * matrix.column_stride
    )


@triton.jit
def _inside(
    matrix: tl.tuple, row: tl.tensor, column: tl.tensor, HEIGHT: tl.constexpr, WIDTH: tl.constexpr
) -> tl.tensor:
    return (tl.arange(0, HEIGHT)[:, None] < matrix.rows - row) & (
        tl.arange(0, WIDTH)[None, :] < matrix.columns - column
    )


@triton.jit
def load_tile(
    matrix: tl.tuple,
    row: tl.tensor,
    column: tl.tensor,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    T: tl.constexpr,
) -> tl.tensor:
    """The tile whose corner is at (row, column), with zeros beyond the matrix."""
    pointers = _window(matrix, row, column, HEIGHT, WIDTH)
    if T.masked:
        tile = tl.load(pointers, _inside(matrix, row, column, HEIGHT, WIDTH), other=0.0)
    else:
        tile = tl.load(pointers)
    return tile


@triton.jit
def store_tile(matrix: tl.tuple, row: tl.tensor, column: tl.tensor, tile: tl.tensor, T: tl.constexpr) -> None:
    pointers = _window(matrix, row, column, tile.shape[0], tile.shape[1])
    rounded = tile.to(matrix.pointer.dtype.element_ty)
    if T.masked:
        tl.store(pointers, rounded, _inside(matrix, row, column, tile.shape[0], tile.shape[1]))
    else:
        tl.store(pointers, rounded)


@triton.jit
def load_vector(pointer: tl.tensor, offsets: tl.tensor, inside: tl.tensor, T: tl.constexpr) -> tl.tensor:
    return tl.load(pointer + offsets, inside, other=0.0) if T.masked else tl.load(pointer + offsets)


@triton.jit
def load_a(a: tl.tuple, row: tl.tensor, k: tl.tensor, T: tl.constexpr) -> tl.tensor:
    return load_tile(a, row, k, T.m, T.k, T)


@triton.jit
def load_b(b: tl.tuple, k: tl.tensor, column: tl.tensor, T: tl.constexpr) -> tl.tensor:
    return load_tile(b, k, column, T.k, T.n, T)


@triton.jit
def tile_count(c: tl.tuple, T: tl.constexpr) -> tl.tensor:
    return tl.cdiv(c.rows, T.m) * tl.cdiv(c.columns, T.n)


@triton.jit
def corner(tile: tl.tensor, c: tl.tuple, T: tl.constexpr) -> tl.tuple:
    """The first row and column of the tile with this number."""
    across = tl.cdiv(c.columns, T.n)
    if T.group_m == 1:
        down, along = tile // across, tile % across
    else:
        # Go down each column of a band of `group_m` rows of tiles. The last band may be shorter.
        top = tile // (T.group_m * across) * T.group_m
        height = tl.minimum(tl.cdiv(c.rows, T.m) - top, T.group_m)
        place = tile - top * across
        down, along = top + place % height, place // height
    return down * T.m, along * T.n


@triton.jit
def turns(c: tl.tuple, T: tl.constexpr) -> tl.tensor:
    """How many tiles this program computes. A constant 1 lets the compiler drop the loop."""
    return tl.cdiv(tile_count(c, T) - tl.program_id(0), tl.num_programs(0)) if T.persistent else 1


@triton.jit
def next_corner(turn: tl.tensor, c: tl.tuple, T: tl.constexpr) -> tl.tuple:
    return corner(tl.program_id(0) + turn * tl.num_programs(0), c, T)


@triton.jit
def main_loop(
    STEP: tl.constexpr,
    operands: tl.tuple,
    row: tl.tensor,
    column: tl.tensor,
    k_begin: tl.tensor,
    k_end: tl.tensor,
    T: tl.constexpr,
) -> tl.tensor:
    """Sum one tile of C over a range of K. Each op has a `STEP`, which adds in `T.k` elements of K."""
    total = tl.full((T.m, T.n), 0, tl.float32)
    for step in range(k_begin // T.k, tl.cdiv(k_end, T.k)):
        total = STEP(total, operands, row, column, step * T.k, T)
    return total


@triton.jit
def plain_step(
    total: tl.tensor, operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr
) -> tl.tensor:
    return tl.dot(load_a(operands[0], row, k, T), load_b(operands[1], k, column, T), total)
