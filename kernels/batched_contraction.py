"""E[g, m0, m1, n0, n1] = Σ A[g, m0, m1, k0, k1]·B[g, n0, n1, k0, k1] over k0 and k1.

In memory the outer dimensions of each pair come first, so no pair can be read as one dimension.
"""

from typing import Any, NamedTuple

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Input, Output, Refused, Setup, Tensor, Trial
from kernels import references
from kernels.host import Gemm, extent
from kernels.tiles import load_vector, main_loop, next_corner, turns

__all__ = ["trial"]


class Folded(NamedTuple):
    """A tensor seen as a batch of matrices whose rows and columns each run over two dimensions."""

    pointer: Any
    rows: Any
    columns: Any
    inner_rows: Any
    inner_columns: Any
    strides: Any


@triton.jit
def _locate(tensor: tl.tuple, rows: tl.tensor, columns: tl.tensor) -> tl.tuple:
    """The start of this program's matrix, the offsets of the elements, and which of them exist."""
    strides = tensor.strides
    down = rows // tensor.inner_rows * strides[1] + rows % tensor.inner_rows * strides[2]
    along = columns // tensor.inner_columns * strides[3] + columns % tensor.inner_columns * strides[4]
    inside = (rows < tensor.rows) & (columns < tensor.columns)
    return tensor.pointer + tl.program_id(1) * strides[0], down + along, inside


@triton.jit
def folded_step(
    total: tl.tensor, operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr
) -> tl.tensor:
    depth = k + tl.arange(0, T.k)
    a_start, a_offsets, a_inside = _locate(operands[0], (row + tl.arange(0, T.m))[:, None], depth[None, :])
    b_start, b_offsets, b_inside = _locate(operands[1], (column + tl.arange(0, T.n))[None, :], depth[:, None])
    return tl.dot(
        load_vector(a_start, a_offsets, a_inside, T), load_vector(b_start, b_offsets, b_inside, T), total
    )


@triton.jit
def batched_contraction(a: tl.tuple, b: tl.tuple, e: tl.tuple, T: tl.constexpr) -> None:
    for turn in range(turns(e, T)):
        row, column = next_corner(turn, e, T)
        total = main_loop(folded_step, (a, b), row, column, 0, a.columns, T)
        rows, columns = row + tl.arange(0, T.m), column + tl.arange(0, T.n)
        start, offsets, inside = _locate(e, rows[:, None], columns[None, :])
        tl.store(start + offsets, total.to(e.pointer.dtype.element_ty), inside if T.masked else None)


def trial(setup: Setup) -> Trial:
    product, batch = Gemm.of(setup), setup.sizes.get("batch", 2)

    def split(name: str, size: int) -> tuple[int, int]:
        """A problem gives each size whole, and its inner dimension as `m1`, `n1` or `k1`."""
        inner = extent(setup, setup.sizes.get(f"{name}1", 16), 16)
        if inner < 1 or size % inner:
            raise Refused(f"{name}1={inner} must divide {name}={size}")
        return size // inner, inner

    def folded(tensor: Tensor, rows: int, columns: int) -> Folded:
        return Folded(tensor, rows, columns, tensor.shape[2], tensor.shape[4], tensor.strides)

    m, n, k = split("m", product.m), split("n", product.n), split("k", product.k)
    storage: dict[str, Any] = {"order": (0, 1, 3, 2, 4), "pitched": True}
    a = Input("a", setup.params["a_type"], (batch, *m, *k), **storage)
    b = Input("b", setup.params["b_type"], (batch, *n, *k), **storage)
    e = Output("e", setup.params["c_type"], (batch, *m, *n), **storage)
    views = folded(a, product.m, product.k), folded(b, product.n, product.k), folded(e, product.m, product.n)
    launch = product.launch(batched_contraction, *views, planes=batch)
    return product.trial([launch], e, references.contraction, [a, b])
