"""Choose how to solve one group of linked parameters: list it with a join, or compile a decision diagram.

A table is quickest while it is small. A diagram does not care how many combinations are valid, but each
comparison in a rule must name few enough parameters to be tabulated. Both give the same points in the same
order.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ck_matrix.expressions import Node
from ck_matrix.resolve.factor import Factor, TableFactor
from ck_matrix.resolve.join import CONNECTIVES, Linked, TooHardError, count_by_join, keys_by_join
from ck_matrix.resolve.ordering import parameter_order

if TYPE_CHECKING:
    from ck_matrix.resolve.bdd import CompiledRules

__all__ = ["MAX_JOINED", "MAX_RULE_COMBINATIONS", "MAX_TABLE_ROWS", "count_valid", "solve"]

MAX_JOINED = 10**9
"""Raw combinations of one group that a join will go through."""
MAX_TABLE_ROWS = 50_000_000
MAX_RULE_COMBINATIONS = 10_000_000
"""Raw combinations of the parameters that one comparison names, for a diagram."""

_SMALL_TABLE = 100_000
"""Up to this many valid combinations, a table is preferred."""
_QUICK_JOIN = 10_000_000
"""Up to this many raw combinations, a join counts quickly enough, however many are valid."""


@functools.lru_cache(maxsize=1 << 14)
def count_valid(linked: Linked) -> int:
    """The number of valid combinations. Neither a table nor a diagram is kept."""
    raw = math.prod(linked.sizes.values())
    if not linked.rules:
        return raw
    if raw > _QUICK_JOIN:
        try:
            return _compile(linked).count()
        except TooHardError:
            if raw > MAX_JOINED:
                raise
    return count_by_join(linked)


def solve(linked: Linked) -> Factor:
    """Raises `TooHardError` where neither method can hold the group."""
    sizes = linked.sizes
    raw = math.prod(sizes.values())
    keys = None
    if raw <= MAX_JOINED:
        # A diagram saves nothing where it would first have to tabulate the whole group.
        is_one_table = not linked.rules or any(_widest_term(rule, sizes)[0] == raw for rule in linked.rules)
        keys = keys_by_join(linked, MAX_TABLE_ROWS if is_one_table else _SMALL_TABLE)
    if keys is None:
        try:
            return _compile(linked).factor()
        except TooHardError:
            # A large table is slow, but better than no answer.
            keys = keys_by_join(linked, MAX_TABLE_ROWS) if raw <= MAX_JOINED else None
            if keys is None:
                raise
    return TableFactor(tuple(sizes), tuple(sizes.values()), keys)


def _widest_term(node: Node, sizes: Mapping[str, int]) -> tuple[int, int]:
    """The combinations and the parameters of the largest table that a diagram of this rule would need."""
    if node.operator in CONNECTIVES:
        return max(_widest_term(operand, sizes) for operand in node.operands)
    return math.prod(map(sizes.__getitem__, node.names)), len(node.names)


def _compile(linked: Linked) -> CompiledRules:
    sizes = linked.sizes
    for rule in linked.rules:
        combinations, params = _widest_term(rule, sizes)
        if combinations > MAX_RULE_COMBINATIONS:
            raise TooHardError(
                f"one comparison names {params} parameters with {combinations:,} combinations, past the "
                f"limit of {MAX_RULE_COMBINATIONS:,} for a space this large; write it with fewer parameters",
                rule,
            )

    from ck_matrix.resolve.bdd import CompiledRules  # few spaces need the library

    # Where a join could have listed the group, keep its order, so that the method changes no plan.
    names = list(sizes)
    if math.prod(sizes.values()) > MAX_JOINED:
        names = parameter_order(sizes, [rule.names for rule in linked.rules])
    return CompiledRules(linked, names)
