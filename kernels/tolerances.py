"""How far a right kernel may be from its float64 reference, element by element."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ck_matrix.backends.triton.contract import Array, Expected, Vendor
from ck_matrix.backends.triton.formats import limits

__all__ = ["accumulation", "epsilon", "expect_products", "output_rounding"]

_SIGMAS = 4
"""Partial sums wander this many standard deviations from the straight path to their total."""


def epsilon(dtype: str) -> float:
    """One unit in the last place of 1, which is twice the worst error of rounding to nearest."""
    return float(limits(dtype).eps)


def output_rounding(value: Array, dtype: str) -> Array:
    return np.asarray(epsilon(dtype) * np.abs(value) + float(limits(dtype).smallest_subnormal))


def accumulation(terms: int, operand: str, vendor: Vendor) -> float:
    """The relative error of a sum of products in a float32 accumulator. It grows like a random walk.

    Matrix units truncate, so they get 20 bits. NVIDIA's keep only 13 when the operands are 8-bit floats.
    """
    bits = 13 if vendor == "nvidia" and operand.startswith("float8") else 20
    return math.sqrt(terms) * 2.0**-bits


def expect_products(
    reference: Callable[..., Array],
    inputs: Sequence[Array],
    terms: int,
    operand: str,
    output: str,
    vendor: Vendor,
    roundings: int = 0,
) -> Expected:
    """For an op whose result is a sum of products of its inputs.

    The same op on the squared inputs gives the variance of that sum, and so the size of the partial sums,
    which the result does not show where terms cancel. `roundings` counts the operands that the kernel
    computes, and so must round, before it multiplies them.
    """
    value = reference(*inputs)
    spread = _SIGMAS * np.sqrt(reference(*(np.square(array) for array in inputs)))
    summing = accumulation(terms, operand, vendor) * (np.abs(value) + spread)
    return Expected(
        value, output_rounding(value, output) + summing + roundings * epsilon(operand) / 2 * spread
    )
