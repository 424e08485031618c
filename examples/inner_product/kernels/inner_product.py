"""result = c + a . b for many pairs of short vectors, one pair to a thread.

Plain code does not dependably compile to a dot2 or a dot4. So on an AMD GPU `native_dot` asks for them, and
anywhere else `emulated_dot` takes the same 32-bit words in its place.
"""

import math

import numpy as np
import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Expected, Input, Launch, Output, Setup, Trial, Values

__all__ = ["trial"]

# Triton cannot pass a pair of halves to an intrinsic, so dot2 is assembly. CDNA needs the wait after it.
DOT2 = tl.constexpr("v_dot2_f32_f16 $0, $1, $2, $3\ns_nop 2")


@tl.core.extern
def dot4(a: tl.tensor, b: tl.tensor, total: tl.tensor, _semantic: object = None) -> tl.tensor:
    """LLVM's intrinsic, without clamping. The compiler picks each GPU's instruction for it."""
    symbols = {(tl.int32, tl.int32, tl.int32, tl.int1): ("llvm.amdgcn.sdot4", tl.int32)}
    return tl.core.extern_elementwise("", "", [a, b, total, False], symbols, True, _semantic=_semantic)


@triton.jit
def multiply_add(a: tl.tensor, b: tl.tensor, total: tl.tensor) -> tl.tensor:
    if total.dtype == tl.int32:
        total += a.to(tl.int32) * b.to(tl.int32)
    else:
        total = tl.fma(a.to(tl.float32), b.to(tl.float32), total)
    return total


@triton.jit
def element(word: tl.tensor, lane: tl.constexpr, LANES: tl.constexpr) -> tl.tensor:
    """One of the two fp16 or four int8 elements of a word."""
    bits = word >> (32 // LANES * lane)
    return bits.to(tl.int16).to(tl.float16, bitcast=True) if LANES == 2 else bits.to(tl.int8)


@triton.jit
def emulated_dot(a: tl.tensor, b: tl.tensor, total: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    for lane in tl.static_range(LANES):
        total = multiply_add(element(a, lane, LANES), element(b, lane, LANES), total)
    return total


@triton.jit
def native_dot(a: tl.tensor, b: tl.tensor, total: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    if LANES == 2:
        total = tl.inline_asm_elementwise(DOT2, "=v,v,v,0", [a, b, total], tl.float32, is_pure=True, pack=1)
    else:
        total = dot4(a, b, total)
    return total


@triton.jit
def inner_product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    result: tl.tensor,
    count: tl.tensor,
    STEPS: tl.constexpr,
    LANES: tl.constexpr,
    NATIVE: tl.constexpr,
    THREADS: tl.constexpr,
) -> None:
    """A vector is STEPS steps of LANES elements."""
    rows = tl.program_id(0) * THREADS + tl.arange(0, THREADS)
    inside = rows < count
    if LANES > 1:  # a dot instruction takes its elements packed into 32-bit words
        a = a.to(tl.pointer_type(tl.int32))
        b = b.to(tl.pointer_type(tl.int32))
    total = tl.load(c + rows, inside)
    for step in tl.static_range(STEPS):
        x = tl.load(a + rows * STEPS + step, inside)
        y = tl.load(b + rows * STEPS + step, inside)
        if LANES == 1:
            total = multiply_add(x, y, total)
        elif NATIVE:
            total = native_dot(x, y, total, LANES)
        else:
            total = emulated_dot(x, y, total, LANES)
    tl.store(result + rows, total, inside)


def trial(setup: Setup) -> Trial:
    dtype, width = setup.attributes["dtype"], setup.attributes["width"]["elements"]
    count, lanes, threads = setup.sizes["count"], setup.params["lanes"], setup.params["threads"]
    is_exact = dtype["accumulator"] == "int32"
    a, b = (Input(name, dtype["type"], (count, width)) for name in "ab")
    # Integer sums start beyond what a float32 could hold exactly, and too low to overflow.
    start = (lambda random, shape: random.integers(-(2**30), 2**30, shape)) if is_exact else None
    c = Input("c", dtype["accumulator"], (count,), fill=start)
    result = Output("result", dtype["accumulator"], (count,))

    def expected(values: Values) -> dict[Output, Expected]:
        terms = np.column_stack([values[c], values[a] * values[b]])
        # Each step may lose one unit in the last place of a partial sum.
        tolerance = 0 if is_exact else width * np.finfo(np.float32).eps * np.abs(terms).sum(1)
        return {result: Expected(terms.sum(1), tolerance)}

    is_native = setup.vendor == "amd"
    differences = () if is_native or lanes == 1 else (f"plain arithmetic in place of dot{lanes}",)
    arguments = [a, b, c, result, count, width // lanes, lanes, is_native, threads]
    options = {"num_warps": setup.params["num_warps"]}
    launch = Launch(inner_product, (math.ceil(count / threads),), arguments, options)
    return Trial([launch], expected, 2 * count * width, differences)
