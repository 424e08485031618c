"""Fused attention, softmax(scale·Q·Kᵀ)·V, by tiles with an online softmax.

Each sequence of the batch has its own number of keys. Under a causal mask, query i sees keys 0 to i.
"""

import math

import numpy as np
import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Expected, Fixed, Input, Launch, Output, Setup, Trial, Values
from ck_matrix.backends.triton.formats import limits
from kernels import references
from kernels.host import options, view
from kernels.tiles import Matrix, Tiling, load_tile, shifted, store_tile
from kernels.tolerances import accumulation, epsilon, output_rounding

__all__ = ["trial"]

LOG2_E = tl.constexpr(math.log2(math.e))
BOOST = tl.constexpr(128.0)
"""Weights are at most 1. Scaled up before they are rounded, small ones keep their digits in fp8."""
_SHARPNESS = 2.0
"""Scores of this spread make a few keys matter most, as in a trained model, so that a fault stands out."""


@triton.jit
def fmha(
    q: tl.tuple,
    k: tl.tuple,
    v: tl.tuple,
    out: tl.tuple,
    head_strides: tl.tuple,
    lengths: tl.tensor,
    scale: tl.tensor,
    CAUSAL: tl.constexpr,
    T: tl.constexpr,
) -> None:
    """A program takes `T.m` queries of one head, and `T.n` keys at a step. `T.k` is the head's size."""
    row, head = tl.program_id(0) * T.m, tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
    length = tl.load(lengths + tl.program_id(2))
    # K is viewed transposed, and both K and V end at this sequence's length.
    keys = Matrix(k.pointer + head * head_strides[1], k.columns, length, k.column_stride, k.row_stride)
    values = Matrix(v.pointer + head * head_strides[2], length, v.columns, v.row_stride, v.column_stride)
    queries = load_tile(shifted(q, head * head_strides[0]), row, 0, T.m, T.k, T)
    largest = tl.full((T.m,), -float("inf"), tl.float32)
    weight_sum = tl.full((T.m,), 0, tl.float32)
    total = tl.full((T.m, T.k), 0, tl.float32)
    for step in range(tl.cdiv(tl.minimum(length, row + T.m) if CAUSAL else length, T.n)):
        first = step * T.n
        scores = tl.dot(queries, load_tile(keys, 0, first, T.k, T.n, T)) * (scale * LOG2_E)
        positions = first + tl.arange(0, T.n)[None, :]
        visible = positions < length
        if CAUSAL:
            visible = visible & (positions <= row + tl.arange(0, T.m)[:, None])
        scores = tl.where(visible, scores, -float("inf"))
        # Weights are relative to the largest score so far. When that grows, `fade` rescales the earlier sums.
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights = tl.exp2(scores - new_largest[:, None]) * BOOST
        fade = tl.exp2(largest - new_largest)
        weight_sum = weight_sum * fade + tl.sum(weights, 1)
        total = tl.dot(
            weights.to(queries.dtype), load_tile(values, first, 0, T.n, T.k, T), total * fade[:, None]
        )
        largest = new_largest
    store_tile(shifted(out, head * head_strides[3]), row, 0, total * (1.0 / weight_sum)[:, None], T)


def trial(setup: Setup) -> Trial:
    params, sizes = setup.params, setup.sizes
    tiling = Tiling(params["block_m"], params["block_n"], params["head_size"], masked=True)
    batch, heads = sizes.get("batch", 2), sizes.get("heads", 1)
    queries, keys = sizes["queries"], sizes["keys"]
    causal, scale, dtype = params["causal"], _SHARPNESS / math.sqrt(tiling.k), params["a_type"]
    q = Input("q", dtype, (batch, heads, queries, tiling.k), pitched=True)
    k = Input("k", dtype, (batch, heads, keys, tiling.k), pitched=True)
    v = Input("v", dtype, (batch, heads, keys, tiling.k), pitched=True)
    out = Output("out", params["c_type"], q.shape, pitched=True)
    key_counts = [math.ceil(keys * (batch - index) / batch) for index in range(batch)]
    lengths = Input("lengths", "int32", (batch,), lambda *_: key_counts)

    def expected(given: Values) -> dict[Output, Expected]:
        # Attention over |V| gives the size of the terms, which the tolerance needs. One call does both.
        both = np.concatenate([given[v], np.abs(given[v])], axis=-1)
        value, size = np.split(
            references.attention(given[q], given[k], both, given[lengths], scale, causal), 2, -1
        )
        # Each weight is rounded to the input type, and is the exponential of a sum with its own error.
        summing = accumulation(keys, dtype, setup.vendor) + 8 * accumulation(tiling.k, dtype, setup.vendor)
        underflow = math.sqrt(keys) * float(limits(dtype).smallest_subnormal) / BOOST.value
        return {
            out: Expected(
                value, output_rounding(value, out.dtype) + (epsilon(dtype) / 2 + summing) * size + underflow
            )
        }

    views = [view(tensor)._replace(columns=Fixed(tiling.k)) for tensor in (q, k, v, out)]
    arguments = [
        *views,
        tuple(tensor.strides[1] for tensor in (q, k, v, out)),
        lengths,
        scale,
        causal,
        tiling,
    ]
    launch = Launch(fmha, (math.ceil(queries / tiling.m), heads, batch), arguments, options(setup))
    pairs = 0  # of a query and a key that it sees
    for count in key_counts:
        pairs += int(np.minimum(np.arange(queries) + 1, count).sum()) if causal else queries * count
    return Trial([launch], expected, 4 * heads * pairs * tiling.k)
