"""Read lists of values, as spaces and config files write them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ck_matrix.errors import InputError
from ck_matrix.load.document import Map, items_of
from ck_matrix.model.spaces import Param
from ck_matrix.model.targets import Scalar

__all__ = ["MAX_VALUES", "in_order", "read_param", "read_values"]

MAX_VALUES = 1024


def in_order(values: Iterable[Scalar]) -> tuple[Scalar, ...]:
    """Without repeats; numbers first, then text."""
    return tuple(sorted(set(values), key=lambda value: (isinstance(value, str), value)))


def read_values(node: Any) -> tuple[Scalar, ...]:
    """One value, a list, `{values}` or the inclusive range `{min, max, step}`; in the order written."""
    values: Any
    if isinstance(node, Map) and "values" not in node:
        if not {"min", "max"} <= set(node):
            raise InputError("expected a list of values, or `values`, or `min` and `max`", node.location)
        values = range(
            node["min"].number, node["max"].number + 1, node["step"].number if "step" in node else 1
        )
    else:
        values = [item.typed for item in items_of(node["values"] if isinstance(node, Map) else node)]
    if not values:
        raise InputError("there is no value here", node.location)
    if values[MAX_VALUES:]:  # len() overflows on a huge range
        raise InputError(f"past the limit of {MAX_VALUES:,} values", node.location)
    return tuple(dict.fromkeys(values))


def read_param(node: Any) -> Param:
    default = node["default"].typed if isinstance(node, Map) and "default" in node else None
    return Param(in_order(read_values(node)), default)
