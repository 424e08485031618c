"""What each op computes, in float64 NumPy. Nothing here is shared with the kernels."""

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "attention",
    "block_scaled",
    "contraction",
    "matmul",
    "microscaled",
    "multi_abd",
    "multi_d_add",
    "multi_d_multiply",
    "preshuffled",
    "row_column_scaled",
    "row_sums",
]

Array = NDArray[np.float64]


def matmul(a: Array, b: Array) -> Array:
    """Also for a batch."""
    return a @ b


def multi_d_add(a: Array, b: Array, d0: Array, d1: Array) -> Array:
    return a @ b + d0 + d1


def multi_d_multiply(a: Array, b: Array, d0: Array, d1: Array) -> Array:
    return (a @ b) * d0 * d1


def multi_abd(a0: Array, a1: Array, b0: Array, b1: Array, d0: Array, d1: Array) -> Array:
    return (a0 + a1) @ (b0 + b1) + d0 + d1


def preshuffled(a: Array, panels: Array, n: int) -> Array:
    """Each row of `panels` holds 16 columns of B, as 16×16 blocks that are column-major inside."""
    blocks = panels.reshape(len(panels), -1, 16, 16)
    b = blocks.transpose(1, 3, 0, 2).reshape(-1, 16 * len(panels))
    return a @ b[: a.shape[1], :n]


def contraction(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("gabxy,gcdxy->gabcd", a, b, optimize=True))


def block_scaled(
    a: Array, b: Array, a_scales: Array | None, b_scales: Array | None, group_k: int, group_n: int
) -> Array:
    """A has a scale for each row and `group_k` of K; B has one for each `group_k` × `group_n` block."""
    k, n = b.shape
    if a_scales is not None:
        a = a * a_scales.repeat(group_k, axis=1)[:, :k]
    if b_scales is not None:
        b = b * b_scales.repeat(group_k, axis=0).repeat(group_n, axis=1)[:k, :n]
    return a @ b


def row_column_scaled(a: Array, b: Array, a_scales: Array, b_scales: Array) -> Array:
    """A scale for each row of A and each column of B, or a single one for each matrix."""
    return np.outer(a_scales, b_scales) * (a @ b)


def microscaled(a: Array, b: Array, a_scales: Array, b_scales: Array) -> Array:
    """Scales are M×(K/32) and N×(K/32)."""
    return (a * a_scales.repeat(32, axis=1)) @ (b * b_scales.repeat(32, axis=1).T)


def row_sums(x: Array) -> tuple[Array, Array]:
    """The sum and the sum of squares over the last two dimensions."""
    return x.sum(axis=(-2, -1)), np.square(x).sum(axis=(-2, -1))


def attention(q: Array, k: Array, v: Array, lengths: Array, scale: float, causal: bool) -> Array:
    """softmax(scale·Q·Kᵀ)·V over [batch, head, position, feature], with `lengths` keys in each sequence."""
    scores = scale * q @ k.swapaxes(-1, -2)
    visible = np.arange(k.shape[2]) < lengths[:, None, None, None]
    if causal:
        visible = visible & np.tri(q.shape[2], k.shape[2], dtype=bool)
    scores = np.where(visible, scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True) @ v)
