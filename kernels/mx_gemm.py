"""A microscaled product: A and B are both fp4 or both fp8, with a power of two for each 32 along K.

A GPU with scaled matrix instructions gets `tl.dot_scaled`. For the others the operands are decoded and
scaled here, exactly, into bfloat16.
"""

from dataclasses import replace

import numpy as np
import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Aligned, Array, Input, Refused, Setup, Trial
from kernels import references
from kernels.host import Gemm, view
from kernels.tiles import load_tile, main_loop, next_corner, store_tile, turns

__all__ = ["trial"]

BLOCK = tl.constexpr(32)


@triton.jit
def _load(operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr) -> tl.tuple:
    PER_BYTE: tl.constexpr = 2 if operands[0].pointer.dtype.element_ty == tl.uint8 else 1
    a = load_tile(operands[0], row, k // PER_BYTE, T.m, T.k // PER_BYTE, T)
    b = load_tile(operands[1], k // PER_BYTE, column, T.k // PER_BYTE, T.n, T)
    a_scales = load_tile(operands[2], row, k // BLOCK, T.m, T.k // BLOCK, T)
    b_scales = load_tile(operands[3], column, k // BLOCK, T.n, T.k // BLOCK, T)
    return a, b, a_scales, b_scales


@triton.jit
def native_step(
    total: tl.tensor, operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr
) -> tl.tensor:
    a, b, a_scales, b_scales = _load(operands, row, column, k, T)
    FORMAT: tl.constexpr = tl.constexpr("e2m1" if a.dtype == tl.uint8 else "e4m3")
    return tl.dot_scaled(a, a_scales, FORMAT, b, b_scales, FORMAT, total)


@triton.jit
def _decode_e2m1(codes: tl.tensor) -> tl.tensor:
    """The low four bits, set where a float16 has its sign, exponent and fraction, and then re-biased."""
    bits = codes.to(tl.uint16)
    return ((bits & 8) << 12 | (bits & 7) << 9).to(tl.float16, bitcast=True).to(tl.float32) * 16384.0


@triton.jit
def _decode_e4m3(codes: tl.tensor) -> tl.tensor:
    bits = codes.to(tl.uint8, bitcast=True).to(tl.uint16)
    return ((bits & 128) << 8 | (bits & 127) << 7).to(tl.float16, bitcast=True).to(tl.float32) * 256.0


@triton.jit
def _scaled(values: tl.tensor, scales: tl.tensor) -> tl.tensor:
    """Rows of values times their scales. The products have few digits, so dropping 16 bits is exact."""
    factors = (scales.to(tl.uint32) << 23).to(tl.float32, bitcast=True)
    blocks = tl.reshape(values, (scales.shape[0], scales.shape[1], values.shape[1] // scales.shape[1]))
    bits = tl.reshape(blocks * factors[:, :, None], values.shape).to(tl.uint32, bitcast=True)
    return (bits >> 16).to(tl.uint16).to(tl.bfloat16, bitcast=True)


@triton.jit
def software_step(
    total: tl.tensor, operands: tl.tuple, row: tl.tensor, column: tl.tensor, k: tl.tensor, T: tl.constexpr
) -> tl.tensor:
    a, b, a_scales, b_scales = _load(operands, row, column, k, T)
    b = tl.trans(b)
    if a.dtype == tl.uint8:
        # A sum does not mind its order, so the even and the odd elements of K are multiplied apart.
        for shift in tl.static_range(0, 8, 4):
            a_half, b_half = (
                _scaled(_decode_e2m1(a >> shift), a_scales),
                _scaled(_decode_e2m1(b >> shift), b_scales),
            )
            total = tl.dot(a_half, tl.trans(b_half), total)
    else:
        total = tl.dot(
            _scaled(_decode_e4m3(a), a_scales), tl.trans(_scaled(_decode_e4m3(b), b_scales)), total
        )
    return total


@triton.jit
def mx_gemm(operands: tl.tuple, c: tl.tuple, depth: tl.tensor, STEP: tl.constexpr, T: tl.constexpr) -> None:
    for turn in range(turns(c, T)):
        row, column = next_corner(turn, c, T)
        store_tile(c, row, column, main_loop(STEP, operands, row, column, 0, depth, T), T)


def _powers_of_two(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return np.asarray(2.0 ** random.integers(-3, 2, shape))


def _wide(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Wide enough to use every fp4 code."""
    return 2.5 * random.standard_normal(shape)


def trial(setup: Setup) -> Trial:
    product = Gemm.of(setup)
    if product.k % BLOCK.value:
        raise Refused(f"k={product.k} must be a multiple of {BLOCK.value}")
    a, b, c = replace(product.a(), fill=_wide), replace(product.b(), fill=_wide), product.c()
    blocks = product.k // BLOCK.value
    a_scales = Input("a_scales", "float8_e8m0fnu", (product.m, blocks), _powers_of_two, pitched=True)
    b_scales = Input("b_scales", "float8_e8m0fnu", (product.n, blocks), _powers_of_two, pitched=True)
    # Halving K for fp4 gave a plain integer, and the compiler needs the promise again to vectorise.
    stored_k = Aligned(a.stored_shape[1])
    operands = (
        view(a)._replace(columns=stored_k),
        view(b)._replace(rows=stored_k),
        view(a_scales),
        view(b_scales),
    )
    step = native_step if setup.params["scaled_mma"] else software_step
    launch = product.launch(mx_gemm, operands, view(c), product.k, step)
    return product.trial([launch], c, references.microscaled, [a, b, a_scales, b_scales])
