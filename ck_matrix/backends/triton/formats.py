"""Number formats, by their names in NumPy and ml_dtypes."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["PORTABLE", "is_integer", "limits", "poison", "round_to", "widen"]

PORTABLE = {"float8_e4m3fnuz": "float8_e4m3fn", "float8_e5m2fnuz": "float8_e5m2"}
"""The OCP formats that stand in for fnuz ones on a GPU other than the target's own."""


def is_integer(dtype: str) -> bool:
    return dtype.startswith(("int", "uint"))


def limits(dtype: str) -> Any:
    """`finfo` or `iinfo`, whichever suits."""
    describe: Any = ml_dtypes.iinfo if is_integer(dtype) else ml_dtypes.finfo
    return describe(dtype)


def poison(dtype: str) -> NDArray[Any]:
    """What stands for a value that nothing has written: NaN, or else all ones."""
    return np.array(-1 if is_integer(dtype) else np.nan).astype(dtype)


def round_to(values: ArrayLike, dtype: str) -> NDArray[Any]:
    """Round to nearest even. Formats of a byte or less saturate, as they do on GPUs."""
    if np.dtype(dtype).itemsize == 1 and not is_integer(dtype):
        largest = float(limits(dtype).max)
        values = np.clip(values, -largest, largest)
    return np.asarray(values).astype(dtype)


def widen(codes: NDArray[Any], dtype: str) -> NDArray[np.float32]:
    """The values that the bit patterns of a format of one or two bytes stand for."""
    return _values(dtype).take(codes.view(f"u{codes.itemsize}"))


@functools.cache
def _values(dtype: str) -> NDArray[np.float32]:
    """A table by bit pattern."""
    size = np.dtype(dtype).itemsize
    with np.errstate(invalid="ignore"):
        return np.arange(1 << 8 * size, dtype=f"u{size}").view(dtype).astype(np.float32)
