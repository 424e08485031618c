"""Find the combinations of values that obey a set of rules.

Parameters that no rule links are never multiplied out. Linked ones are joined one at a time, in pieces
that fit the processor's cache, and each rule filters as soon as its last parameter has joined. So the
raw cross product is never in memory.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.expressions import Column, Node, Outcome, evaluate
from ck_matrix.model.targets import Scalar, spell

__all__ = ["Linked", "UndefinedRuleError", "split"]

Rows = dict[str, NDArray[Any]]
"""For each parameter joined so far, the position of its value in each row."""

_PIECE = 1 << 16


class UndefinedRuleError(Exception):
    """A rule has no value at a point that every other rule accepts."""

    def __init__(self, rule: Node, cause: str) -> None:
        super().__init__(cause)
        self.rule = rule


@dataclass(frozen=True, slots=True)
class Linked:
    """Parameters, sorted by name, and the rules that tie them together. Equal ones have equal answers."""

    params: tuple[tuple[str, tuple[Scalar, ...]], ...]
    rules: tuple[Node, ...]
    is_strict: bool = True
    """Whether a rule with no value is an error. Otherwise it accepts the point."""

    def count(self) -> int:
        return _count(self)

    def positions(self) -> Iterator[NDArray[np.int64]]:
        """The valid combinations, in pieces, each as its position in the raw cross product."""
        for rows, name, valid in _Join(self).pieces():
            joined = _select(rows, name, valid)
            key = np.zeros(len(joined[name]), np.int64)
            for own, values in self.params:
                key = key * len(values) + joined[own]
            yield key


def split(
    params: Mapping[str, tuple[Scalar, ...]], rules: Sequence[Node], is_strict: bool = True
) -> list[Linked]:
    """Divide a space into independent parts. Each rule must read a parameter."""
    part_of = {name: frozenset([name]) for name in params}
    for rule in rules:
        merged = frozenset().union(*(part_of[name] for name in rule.names))
        part_of.update(dict.fromkeys(merged, merged))
    return [
        Linked(
            tuple((name, params[name]) for name in part),
            tuple(rule for rule in dict.fromkeys(rules) if rule.names[0] in part),
            is_strict,
        )
        for part in sorted(map(sorted, set(part_of.values())))
    ]


@functools.lru_cache(maxsize=1 << 14)
def _count(linked: Linked) -> int:
    return sum(int(np.count_nonzero(valid)) for _, _, valid in _Join(linked).pieces())


def _select(rows: Rows, name: str, valid: NDArray[np.bool_]) -> Rows:
    values, kept = np.nonzero(valid)
    return {own: codes[kept] for own, codes in rows.items()} | {name: values}


class _Join:
    def __init__(self, linked: Linked) -> None:
        self.values = dict(linked.params)
        self.is_strict = linked.is_strict
        self.steps = self._order(linked.rules)
        self.in_doubt: dict[Node, None] = {}

    def _order(self, rules: Sequence[Node]) -> list[tuple[str, list[Node]]]:
        """Always work towards the rule that is cheapest to complete."""
        order: dict[str, list[Node]] = {}

        def missing(rule: Node) -> list[str]:
            return [name for name in rule.names if name not in order]

        waiting = list(rules)
        while waiting:
            nearest = min(
                waiting, key=lambda rule: math.prod(len(self.values[name]) for name in missing(rule))
            )
            name = min(missing(nearest), key=lambda name: len(self.values[name]))
            order[name] = []
            order[name] = [rule for rule in waiting if not missing(rule)]
            waiting = [rule for rule in waiting if missing(rule)]
        return list((order or {name: [] for name in self.values}).items())

    def pieces(
        self, rows: Rows | None = None, size: int = 1, step: int = 0
    ) -> Iterator[tuple[Rows, str, NDArray[np.bool_]]]:
        """Rows that lack only the last parameter, its name, and which (value, row) pairs are valid."""
        name, rules = self.steps[step]
        width = len(self.values[name])
        for start in range(0, size, _PIECE // width):
            piece = {own: codes[start : start + _PIECE // width] for own, codes in (rows or {}).items()}
            valid = np.ones((width, min(_PIECE // width, size - start)), bool)
            columns = self._columns(piece | {name: np.arange(width)[:, None]})
            known: dict[Node, Outcome] = {}
            for rule in rules:
                valid &= self._accepts(rule, evaluate(rule, columns, known).truth())
            if step + 1 < len(self.steps):
                joined = _select(piece, name, valid)
                yield from self.pieces(joined, len(joined[name]), step + 1)
            else:
                if self.in_doubt and self.is_strict:
                    self._raise_if_undefined(_select(piece, name, valid))
                yield piece, name, valid

    def _columns(self, rows: Rows) -> dict[str, Column]:
        return {name: Column(self.values[name], codes) for name, codes in rows.items()}

    def _accepts(self, rule: Node, outcome: Outcome) -> NDArray[np.bool_]:
        # A later rule may yet reject the rows that have no value, and the order of rules must not matter.
        accepted = outcome.array()
        for rows, _ in outcome.undefined:
            self.in_doubt[rule] = None
            accepted = accepted | rows
        return accepted

    def _raise_if_undefined(self, rows: Rows) -> None:
        for rule in self.in_doubt:
            for mask, cause in evaluate(rule, self._columns(rows)).truth().undefined:
                for row in np.flatnonzero(np.broadcast_to(mask, rows[rule.names[0]].shape))[:1]:
                    point = ", ".join(
                        f"{name}={spell(self.values[name][rows[name][row]])}" for name in rule.names
                    )
                    raise UndefinedRuleError(rule, f"{cause} at {point}")
