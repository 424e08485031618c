"""C = A·B by stream-K: the K steps of all tiles form one stream, which is cut into equal shares.

A program stores the tiles that lie wholly in its share. It can also end one tile and begin another. Those
partial sums go to a workspace, where a second kernel finishes them, so no program ever waits for another:

- `atomic`: all add into the slot of the program that began the tile;
- `reduction`: each has slots of its own, which are added in order, so the result is repeatable.
"""

import math

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Launch, Scratch, Setup, Trial
from kernels import references
from kernels.host import Gemm, options, view
from kernels.tiles import corner, main_loop, plain_step, store_tile, tile_count

__all__ = ["trial"]


@triton.jit
def _slot(workspace: tl.tensor, program: tl.tensor, begins: tl.tensor, T: tl.constexpr) -> tl.tensor:
    """A program has one slot for the tile that it continues (0), and one for the tile that it begins (1)."""
    start = workspace + (2 * program + begins) * (T.m * T.n)
    return start + (tl.arange(0, T.m)[:, None] * T.n + tl.arange(0, T.n)[None, :])


@triton.jit
def streamk_gemm(
    a: tl.tuple,
    b: tl.tuple,
    c: tl.tuple,
    workspace: tl.tensor,
    share: tl.tensor,
    ATOMIC: tl.constexpr,
    T: tl.constexpr,
) -> None:
    steps = tl.cdiv(a.columns, T.k)
    begin = tl.program_id(0) * share
    end = tl.minimum(begin + share, tile_count(c, T) * steps)
    for tile in range(begin // steps, tl.cdiv(end, steps)):
        # The K steps of this tile that lie in the share.
        first, last = tl.maximum(begin - tile * steps, 0), tl.minimum(end - tile * steps, steps)
        row, column = corner(tile, c, T)
        total = main_loop(plain_step, (a, b), row, column, first * T.k, last * T.k, T)
        if last - first == steps:
            store_tile(c, row, column, total, T)
        elif ATOMIC:
            tl.atomic_add(_slot(workspace, tile * steps // share, 1, T), total, sem="relaxed")
        else:
            tl.store(_slot(workspace, tl.program_id(0), (first == 0).to(tl.int32), T), total)


@triton.jit
def finish_tiles(
    c: tl.tuple,
    workspace: tl.tensor,
    steps: tl.tensor,
    share: tl.tensor,
    ATOMIC: tl.constexpr,
    T: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    first, last = tile * steps // share, ((tile + 1) * steps - 1) // share
    if first != last:  # several programs shared this tile
        total = tl.load(_slot(workspace, first, 1, T))
        if not ATOMIC:
            for program in range(first + 1, last + 1):
                total += tl.load(_slot(workspace, program, 0, T))
        row, column = corner(tile, c, T)
        store_tile(c, row, column, total, T)


def trial(setup: Setup) -> Trial:
    product, atomic = Gemm.of(setup), setup.params["fix_up"] == "atomic"
    tiling = product.tiling
    a, b, c = product.a(), product.b(), product.c()
    steps = math.ceil(product.k / tiling.k)
    share = math.ceil(product.tiles * steps / product.resident_programs)
    # Rounding the share up can leave the last programs with nothing, so they are not launched.
    programs = math.ceil(product.tiles * steps / share)
    workspace = Scratch("workspace", "float32", (2 * programs, tiling.m, tiling.n), zeroed=atomic)
    launches = [
        Launch(
            streamk_gemm,
            (programs,),
            [view(a), view(b), view(c), workspace, share, atomic, tiling],
            options(setup),
        ),
        product.launch(finish_tiles, view(c), workspace, steps, share, atomic),
    ]
    return product.trial(launches, c, references.matmul, [a, b])
