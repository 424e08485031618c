"""Turns a launch's arguments into a signature for the compiler, and into values for a run."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton.language as tl
from triton._utils import type_canonicalisation_dict

from ck_matrix.backends.triton.contract import ALIGNMENT, Aligned, Fixed, Launch, Refused, Tensor

__all__ = ["Signature", "bind", "signature_of", "triton_type"]

_Path = tuple[int, ...]
"""The index of an argument, followed by indices into the tuples that it holds."""
# What Triton's own launcher would find out from real arguments, and tell the compiler.
_DIVISIBLE = ["tt.divisibility", ALIGNMENT]
_SMALL_OFFSETS = ["tt.pointer_range", 32]


@dataclass(frozen=True, slots=True)
class Signature:
    """All that the arguments of a launch contribute to its binary."""

    types: dict[str, Any]
    constants: dict[_Path, Any]
    promises: dict[_Path, list[Any]]


def triton_type(dtype: str) -> Any:
    return tl.str_to_ty(_type_name(dtype), None)


def signature_of(launch: Launch, substitutes: Mapping[str, str], *, amd: bool) -> Signature:
    constants: dict[_Path, Any] = {}
    promises: dict[_Path, list[Any]] = {}

    def type_of(value: Any, path: _Path) -> str:
        if isinstance(value, tl.constexpr):
            constants[path] = value.value
            return "constexpr"
        if isinstance(value, Tensor):
            promises[path] = [_DIVISIBLE, _SMALL_OFFSETS] if amd else [_DIVISIBLE]
            return "*" + _type_name(substitutes.get(value.dtype, value.dtype))
        if isinstance(value, Aligned):
            promises[path] = [_DIVISIBLE]
        return _type_name("float32" if isinstance(value, float) else "int32")

    types = _map_leaves(launch, substitutes, type_of)
    return Signature(dict(zip(launch.kernel.arg_names, types, strict=True)), constants, promises)


def bind(launch: Launch, substitutes: Mapping[str, str], pointer: Callable[[Tensor], Any]) -> list[Any]:
    """The arguments, with `pointer(tensor)` for each tensor and constants as `tl.constexpr`."""

    def value_of(value: Any, _: _Path) -> Any:
        if isinstance(value, Tensor):
            return pointer(value)
        if isinstance(value, Aligned) and value % ALIGNMENT:
            raise Refused(f"the kernel was built for multiples of {ALIGNMENT}, and was given {value}")
        if isinstance(value, int) and not -(2**31) <= value < 2**31:
            raise Refused(f"{value} does not fit in 32 bits")
        return int(value) if isinstance(value, int) else value

    return _map_leaves(launch, substitutes, value_of)


def _type_name(dtype: str) -> str:
    # Triton lacks the four-bit formats and some of eight bits, which kernels get as plain bytes.
    known = dtype in type_canonicalisation_dict or np.dtype(dtype).itemsize > 1
    return str(type_canonicalisation_dict[dtype if known else "uint8"])


def _map_leaves(
    launch: Launch, substitutes: Mapping[str, str], convert: Callable[[Any, _Path], Any]
) -> list[Any]:
    """The arguments, with `convert` applied to each value that is no tuple. Constants are wrapped first."""

    def visit(value: Any, path: _Path) -> Any:
        if isinstance(value, tuple):
            items = [visit(item, (*path, index)) for index, item in enumerate(value)]
            return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
        if isinstance(value, np.dtype):
            value = tl.constexpr(triton_type(substitutes.get(value.name, value.name)))
        elif isinstance(value, Fixed):
            value = tl.constexpr(int(value))
        elif value is None:
            value = tl.constexpr(None)
        elif not isinstance(value, Tensor | int | float | tl.constexpr):
            raise TypeError(f"{launch.kernel.__name__} cannot take {value!r} as a run-time argument")
        return convert(value, path)

    parameters = inspect.signature(launch.kernel.fn).parameters.values()
    if len(parameters) != len(launch.arguments):
        raise TypeError(
            f"{launch.kernel.__name__} takes {len(parameters)} arguments, not {len(launch.arguments)}"
        )
    arguments = []
    for index, (parameter, value) in enumerate(zip(parameters, launch.arguments, strict=True)):
        # An annotation may be text. A dtype is left to `visit`, which gives Triton's type for it.
        if "constexpr" in str(parameter.annotation) and not isinstance(value, np.dtype):
            value = tl.constexpr(value)
        arguments.append(visit(value, (index,)))
    return arguments
