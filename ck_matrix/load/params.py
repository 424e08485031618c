"""Read lists of values, as spaces and config files write them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ck_matrix.errors import InputError
from ck_matrix.load.document import Map, Text, items_of
from ck_matrix.model.spaces import Param
from ck_matrix.model.targets import Scalar, spell

__all__ = ["MAX_VALUES", "in_order", "read_param", "read_spellings", "read_values"]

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


def read_spellings(nodes_by_name: Mapping[str, list[Any]]) -> dict[str, dict[Scalar, str]]:
    """By name, how numbers such as 1e3 and 0x10 are written. One that is written in two ways is left out."""
    spellings: dict[str, dict[Scalar, str]] = {}
    for name, nodes in nodes_by_name.items():
        written: dict[Scalar, set[str]] = {}
        for node in nodes:
            for item in items_of(node.get("values") if isinstance(node, Map) else node):
                if isinstance(item, Text) and type(item.typed) in (int, float):
                    written.setdefault(item.typed, set()).add(str(item))
        for number, texts in written.items():
            if len(texts) == 1 and spell(number) not in texts:
                spellings.setdefault(name, {})[number] = texts.pop()
    return spellings


def read_param(node: Any) -> Param:
    default = node["default"].typed if isinstance(node, Map) and "default" in node else None
    return Param(in_order(read_values(node)), default)
