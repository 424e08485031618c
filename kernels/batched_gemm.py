"""C[i] = A[i]·B[i] for each member of a batch."""

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Setup, Trial
from kernels import references
from kernels.host import Gemm, view
from kernels.tiles import main_loop, next_corner, plain_step, shifted, store_tile, turns

__all__ = ["trial"]


@triton.jit
def batched_gemm(a: tl.tuple, b: tl.tuple, c: tl.tuple, batch_strides: tl.tuple, T: tl.constexpr) -> None:
    member = tl.program_id(1)
    operands = shifted(a, member * batch_strides[0]), shifted(b, member * batch_strides[1])
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        total = main_loop(plain_step, operands, row, column, 0, a.columns, T)
        store_tile(shifted(c, member * batch_strides[2]), row, column, total, T)


def trial(setup: Setup) -> Trial:
    product, batch = Gemm.of(setup), (setup.sizes.get("batch", 2),)
    a, b, c = product.a(batch=batch), product.b(batch=batch), product.c(batch=batch)
    strides = a.strides[0], b.strides[0], c.strides[0]
    launch = product.launch(batched_gemm, view(a), view(b), view(c), strides, planes=batch[0])
    return product.trial([launch], c, references.matmul, [a, b])
