"""Expression trees. Equal trees are one object, so a tree is a cheap cache key."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

__all__ = [
    "MAX_DEPTH",
    "MAX_TERMS",
    "ExpressionError",
    "LookupTable",
    "Node",
    "apply",
    "constant",
    "failure",
    "variable",
]

MAX_DEPTH = 64
MAX_TERMS = 10_000
"""Both count an expression with its named sub-expressions written out."""


class ExpressionError(Exception):
    """An expression that is malformed, or that has no value for some input."""


class LookupTable(dict[str, Any]):
    """A mapping that is never changed after loading, and so can be part of a tree."""

    def __init__(self, entries: Mapping[str, Any], name: str = "the table") -> None:
        super().__init__(entries)
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LookupTable) and self.name == other.name and super().__eq__(other)

    def __hash__(self) -> int:  # type: ignore[override]
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.items()))


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """Made only by the cached functions below, and compared by identity."""

    operator: str
    """`constant`, `variable`, `failure`, or an operator or function as it is written."""
    operands: tuple[Node, ...] = ()
    value: Any = None
    """A constant's value, a variable's name or a failure's message."""
    names: tuple[str, ...] = ()
    """The variables that the tree reads, sorted. `dtype.bytes` is one name."""
    depth: int = 1
    terms: int = 1


@functools.lru_cache(maxsize=1 << 14, typed=True)  # typed, or 1, 1.0 and true would be one node
def constant(value: Any) -> Node:
    return Node("constant", value=value)


@functools.lru_cache(maxsize=1 << 14)
def variable(name: str) -> Node:
    return Node("variable", value=name, names=(name,))


@functools.lru_cache(maxsize=1 << 10)
def failure(message: str) -> Node:
    """A value that is missing. It is an error only where an expression comes to need it."""
    return Node("failure", value=message)


@functools.lru_cache(maxsize=1 << 16)
def apply(operator: str, *operands: Node) -> Node:
    depth, terms = 1, 1
    names: set[str] = set()
    for operand in operands:
        depth = max(depth, 1 + operand.depth)
        terms += operand.terms
        names.update(operand.names)
    if depth > MAX_DEPTH or terms > MAX_TERMS:
        raise ExpressionError(
            f"the expression is past the limit of {MAX_DEPTH} levels or {MAX_TERMS:,} terms"
        )
    return Node(operator, operands, None, tuple(sorted(names)), depth, terms)
