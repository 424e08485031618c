"""What each operator means."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ck_matrix.expressions.nodes import ExpressionError, LookupTable

__all__ = ["ON_NUMBERS", "ON_VALUES", "describe", "plain"]


def plain(value: Any) -> Any:
    """Whole numbers as `int`, whatever arithmetic made of them."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def describe(value: Any) -> str:
    """A value as error messages name it."""
    if isinstance(value, LookupTable | tuple):
        return "a table" if isinstance(value, LookupTable) else "a list"
    if isinstance(value, str):
        return f"the text {value!r}"
    return str(value).lower()


def _key(value: Any) -> str:
    # The keys of a table are text as the file spells them, so 64 finds "64".
    return value if isinstance(value, str) else describe(value)


def _look_up(table: Any, key: Any) -> Any:
    if isinstance(table, tuple) and type(key) is int and 0 <= key < len(table):
        return table[key]
    if not isinstance(table, LookupTable):
        raise ExpressionError(f"{describe(table)} has no entry {_key(key)!r}")
    if _key(key) not in table:
        raise ExpressionError(f"{table.name} has no entry {_key(key)!r}")
    return table[_key(key)]


def _contains(item: Any, container: Any) -> bool:
    if isinstance(container, LookupTable):
        return _key(item) in container
    if not isinstance(container, tuple):
        raise ExpressionError(
            f"`in` needs a list or a table, not {describe(container)}; a list of one is [x]"
        )
    return item in container


ON_VALUES: dict[str, Callable[..., Any]] = {
    "()": lambda *items: items,
    "[]": _look_up,
    "in": _contains,
    "==": lambda left, right: left == right,
    "!=": lambda left, right: left != right,
}
"""Operators on single values of any kind."""

ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    # Exact for whole numbers below 2^53, and several times as fast as NumPy's own // and %.
    "//": lambda left, right: np.floor(left / right),
    "%": lambda left, right: left - right * np.floor(left / right),
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "abs": np.abs,
    "ceil": np.ceil,
    "floor": np.floor,
    "max": lambda *numbers: functools.reduce(np.maximum, numbers),
    "min": lambda *numbers: functools.reduce(np.minimum, numbers),
}
"""Operators on whole arrays of numbers."""
