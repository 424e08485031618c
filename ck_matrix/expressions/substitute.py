"""Put values in for names, and work out what no longer depends on any.

What is left of a rule in one cell is often the very tree that is left in the next, and so the
resolver does the work for both once.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping

from ck_matrix.expressions.evaluate import evaluate
from ck_matrix.expressions.nodes import Node, apply, constant, failure

__all__ = ["substitute"]


def substitute(node: Node, values: Mapping[str, Node]) -> Node:
    if not node.operands:
        return values.get(node.value, node) if node.names else node
    # Only the names that this tree reads go into the cache key, so that cells share the entry.
    used = tuple([(name, values[name]) for name in node.names if name in values])
    return _substitute(node, used)


@functools.lru_cache(maxsize=1 << 16)
def _substitute(node: Node, used: tuple[tuple[str, Node], ...]) -> Node:
    values = dict(used)
    return _simplify(node.operator, *[substitute(operand, values) for operand in node.operands])


@functools.lru_cache(maxsize=1 << 16)
def _simplify(operator: str, *operands: Node) -> Node:
    # A constant condition picks its branch, and a constant first operand may decide `and` or `or`.
    first = operands[0].value if operands[0].operator == "constant" else None
    if operator == "if" and isinstance(first, bool):
        return operands[1 if first else 2]
    if operator in ("and", "or") and first is (operator == "or"):
        return operands[0]
    node = apply(operator, *operands)
    if node.names:
        return node
    # No variable is left, so the tree has one value.
    outcome = evaluate(node, {})
    if cause := outcome.first_fault():
        return failure(cause)
    values, code = outcome.column()
    return constant(values[int(code)])
