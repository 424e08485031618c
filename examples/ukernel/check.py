"""Call one microkernel and compare what it wrote with NumPy's answer.

    check.py LIBRARY OP FLAGS ARGUMENT...

The arguments are those of the function named OP below. They say in words what FLAGS says in bits.
The output is `correct`, or a line that starts with `mismatch`.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

Array = np.ndarray[Any, Any]
Kernel = Callable[..., int]

GUARD = np.full(4096, 0xA5, np.uint8)
STORAGE = {"bfloat16": "uint16", "uint4": "uint8"}
random = np.random.default_rng(0)


def storage(dtype: str) -> np.dtype[Any]:
    return np.dtype(STORAGE.get(dtype, dtype))


def round_to(values: Array, dtype: str) -> Array:
    """The nearest numbers of a float type, in float64."""
    if dtype != "bfloat16":
        return values.astype(dtype).astype(np.float64)
    fraction, exponent = np.frexp(values.astype(np.float64))
    return np.asarray(np.ldexp(np.rint(fraction * 2**8), exponent - 8))


def draw(dtype: str, *shape: int) -> Array:
    if "float" in dtype:
        return round_to(random.standard_normal(shape), dtype)
    low, high = (0, 15) if dtype == "uint4" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return random.integers(low, high, shape, endpoint=True)


def encode(values: Array, dtype: str) -> Array:
    """Values as the kernel holds them."""
    if dtype == "bfloat16":
        values = values.astype(np.float32).view(np.uint32) >> 16
    elif dtype == "uint4":
        values = values[..., 0::2] | values[..., 1::2] << 4
    return values.astype(storage(dtype), order="C")


def decode(stored: Array, dtype: str) -> Array:
    return (stored.astype(np.uint32) << 16).view(np.float32) if dtype == "bfloat16" else stored


def mismatch(text: str) -> NoReturn:
    sys.exit(f"mismatch: {text}")


def call(kernel: Kernel, inputs: list[Array], output: Array, *others: Array | int) -> Array:
    """What the kernel leaves in a copy of `output` that lies between guard bands."""
    block = np.concatenate([GUARD, output.ravel().view(np.uint8), GUARD])
    inside = block[GUARD.size : -GUARD.size]
    if kernel(
        *(
            argument if isinstance(argument, int) else argument.ctypes
            for argument in (*inputs, inside, *others)
        )
    ):
        mismatch("the kernel does not know these flags")
    if (block[: GUARD.size] != GUARD).any() or (block[-GUARD.size :] != GUARD).any():
        mismatch("the kernel wrote outside its output")
    return inside.view(output.dtype).reshape(output.shape)


def compare(got: Array, expected: Array, tolerance: Array | float = 0) -> None:
    wrong = np.argwhere(~(np.abs(got.astype(np.float64) - expected) <= tolerance))
    if len(wrong):
        first = tuple(wrong[0].tolist())
        mismatch(f"{list(first)} is {got[first]}, not {expected[first]}; {len(wrong)} of {got.size} differ")


def mmt4d(
    kernel: Kernel,
    m: int,
    n: int,
    k: int,
    m0: int,
    n0: int,
    k0: int,
    lhs_type: str,
    rhs_type: str,
    out_type: str,
    output: str,
    rounding: str,
) -> None:
    lhs, rhs = draw(lhs_type, m, k, m0, k0), draw(rhs_type, n, k, n0, k0)
    before = draw(out_type, m, n, m0, n0)
    inputs = [encode(lhs, lhs_type), encode(rhs, rhs_type)]
    got = decode(call(kernel, inputs, encode(before, out_type), m, n, k), out_type)

    products = np.einsum("mkiz,nkjz->kzmnij", lhs, rhs).reshape(k * k0, m, n, m0, n0)
    terms = np.concatenate([[before * (output == "accumulate")], products])
    if out_type == "int32":
        compare(got, terms.sum(0).astype(np.int32))
    elif out_type == "float32":
        compare(got, terms.sum(0), len(terms) * np.finfo(np.float32).eps * np.abs(terms).sum(0))
    else:
        # A product of 16-bit floats is exact in float32, so the flag's meaning fixes every bit of the sum.
        partial = out_type if rounding == "round_each_step" else "float32"
        total = functools.reduce(lambda x, y: round_to(round_to(x + y, "float32"), partial), terms)
        compare(got, round_to(total, out_type))


def tiled(matrix: Array, tile_rows: int, tile_columns: int, inner: str, outer: str, padding: Array) -> Array:
    rows, columns = matrix.shape
    padded = np.pad(matrix, [(0, -rows % tile_rows), (0, -columns % tile_columns)], constant_values=padding)
    tiles = padded.reshape(len(padded) // tile_rows, tile_rows, -1, tile_columns)
    outer_order = (2, 0) if outer == "transpose_outer" else (0, 2)
    inner_order = (3, 1) if inner == "transpose_inner" else (1, 3)
    return np.ascontiguousarray(tiles.transpose(*outer_order, *inner_order))


def draw_bits(dtype: str, *shape: int) -> Array:
    """Packing moves elements without reading them, so any bits will do and all must arrive."""
    unsigned = f"uint{8 * storage(dtype).itemsize}"
    return draw(unsigned, *shape).astype(unsigned)


def pack(
    kernel: Kernel, rows: int, columns: int, height: int, width: int, dtype: str, inner: str, outer: str
) -> None:
    matrix, padding = draw_bits(dtype, rows, columns), draw_bits(dtype, 1)
    packed = tiled(matrix, height, width, inner, outer, padding)
    compare(call(kernel, [matrix], ~packed, rows, columns, padding), packed)


def unpack(
    kernel: Kernel, rows: int, columns: int, height: int, width: int, dtype: str, inner: str, outer: str
) -> None:
    matrix = draw_bits(dtype, rows, columns)
    packed = tiled(matrix, height, width, inner, outer, draw_bits(dtype, 1))
    compare(call(kernel, [packed], ~matrix, rows, columns), matrix)


def query_tile_sizes(kernel: Kernel, vector_bytes: int, role: str, input_type: str, out_type: str) -> None:
    m0, n0, k0 = 6, vector_bytes // storage(out_type).itemsize, 4 // storage(input_type).itemsize
    tile = {"lhs": (m0, k0), "rhs": (n0, k0), "result": (m0, n0)}[role]
    compare(call(kernel, [], np.zeros(2, np.int32)), np.array(tile))


def main(library: str, op: str, flags: str, *words: str) -> None:
    checks: list[Callable[..., None]] = [mmt4d, pack, unpack, query_tile_sizes]
    [check] = [function for function in checks if function.__name__ == op]
    kernel = functools.partial(ctypes.CDLL(library)[op], int(flags))
    check(kernel, *(int(word) if word.isdigit() else word for word in words))
    print("correct")


if __name__ == "__main__":
    main(*sys.argv[1:])
