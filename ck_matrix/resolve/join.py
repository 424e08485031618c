"""Find the combinations of values that obey a set of rules.

Parameters that no rule links are never multiplied out. Linked ones are joined a few at a time, in pieces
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
from ck_matrix.expressions.nodes import MAX_TERMS
from ck_matrix.model.targets import Scalar, spell

__all__ = ["Linked", "UndefinedRuleError", "split"]

Rows = dict[str, NDArray[Any]]
"""For each parameter joined so far, the position of its value in each row."""

_PIECE = 1 << 16
_WIDEST_STEP = 128
_MOST_VALUES_HELD = 1 << 24
"""Each term of a rule holds a value for each row of a piece, so long rules get smaller pieces."""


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
        for piece in _Join(self).pieces({}):
            joined = _select(*piece)
            key = np.zeros(_length(joined), np.int64)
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
    return sum(int(np.count_nonzero(valid)) for _, _, valid in _Join(linked).pieces({}))


def _select(rows: Rows, added: Rows, valid: NDArray[np.bool_]) -> Rows:
    new, old = np.nonzero(valid)
    return {name: codes[old] for name, codes in rows.items()} | {
        name: codes[new] for name, codes in added.items()
    }


def _length(rows: Rows) -> int:
    return len(next(iter(rows.values()))) if rows else 1


class _Join:
    def __init__(self, linked: Linked) -> None:
        self.values = dict(linked.params)
        self.is_strict = linked.is_strict
        self.steps = self._plan(linked.rules)
        self.in_doubt: dict[Node, None] = {}

    def _width(self, names: Sequence[str]) -> int:
        return math.prod(len(self.values[name]) for name in names)

    def _plan(self, rules: Sequence[Node]) -> list[tuple[Rows, list[Node]]]:
        """Each step joins a few parameters, then applies the rules that have all theirs."""
        steps = []
        joined: set[str] = set()

        def missing(rule: Node) -> list[str]:
            return [name for name in rule.names if name not in joined]

        waiting = list(rules)
        while len(joined) < len(self.values):
            names = min(map(missing, waiting), key=self._width, default=list(self.values))
            groups: list[list[str]] = [[]]
            for name in reversed(names):  # so that the last step, which has the most rows, is a full one
                if groups[0] and self._width([name, *groups[0]]) > _WIDEST_STEP:
                    groups.insert(0, [])
                groups[0].append(name)
            for group in groups:
                joined.update(group)
                codes = np.indices([len(self.values[name]) for name in group]).reshape(len(group), -1)
                steps.append(
                    (dict(zip(group, codes, strict=True)), [rule for rule in waiting if not missing(rule)])
                )
            waiting = [rule for rule in waiting if missing(rule)]
        return steps

    def pieces(self, rows: Rows, step: int = 0) -> Iterator[tuple[Rows, Rows, NDArray[np.bool_]]]:
        """The rows before the last step, the rows that it adds, and which pairs of the two are valid."""
        added, rules = self.steps[step]
        terms = sum(rule.terms for rule in rules)
        stride = max(1, min(_PIECE, _MOST_VALUES_HELD // min(terms + 1, MAX_TERMS)) // _length(added))
        for start in range(0, _length(rows), stride):
            piece = {name: codes[start : start + stride] for name, codes in rows.items()}
            valid = np.ones((_length(added), _length(piece)), bool)
            columns = self._columns(piece | {name: codes[:, None] for name, codes in added.items()})
            known: dict[Node, Outcome] | None = {} if terms <= MAX_TERMS else None
            for rule in rules:
                valid &= self._accepts(rule, evaluate(rule, columns, known).truth())
            if step + 1 < len(self.steps):
                yield from self.pieces(_select(piece, added, valid), step + 1)
            else:
                if self.in_doubt and self.is_strict:
                    self._raise_if_undefined(_select(piece, added, valid))
                yield piece, added, valid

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
