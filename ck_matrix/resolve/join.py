"""Find the combinations of values that obey a set of rules.

Parameters that no rule links are never multiplied out. Linked ones are joined a few at a time, in pieces
that fit the processor's cache, and each rule filters as soon as its last parameter has joined. So the
raw cross product is never in memory.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.expressions import Column, Node, Outcome, evaluate
from ck_matrix.expressions.nodes import MAX_TERMS
from ck_matrix.model.targets import Scalar, spell

__all__ = [
    "CONNECTIVES",
    "Linked",
    "TooHardError",
    "UndefinedRuleError",
    "count_by_join",
    "keys_by_join",
    "piece_size",
    "raise_if_undefined",
    "split",
]

Rows = dict[str, NDArray[Any]]
"""For each parameter joined so far, the position of its value in each row."""

CONNECTIVES = ("and", "or", "not")
"""The operators that a decision diagram applies itself, with no table of all that they join."""

_PIECE = 1 << 16
_WIDEST_STEP = 128
"""The combinations that one step of a join adds to each row."""
_MOST_VALUES_HELD = 1 << 24


class UndefinedRuleError(Exception):
    """A rule has no value at a point that every other rule accepts."""

    def __init__(self, rule: Node, cause: str) -> None:
        super().__init__(cause)
        self.rule = rule


class TooHardError(Exception):
    """Linked rules are past a limit. `rule` is set where one alone is to blame."""

    def __init__(self, cause: str, rule: Node | None = None) -> None:
        super().__init__(cause)
        self.rule = rule


@dataclass(frozen=True, slots=True)
class Linked:
    """Parameters, sorted by name, and the rules that tie them together. Equal ones have equal answers."""

    params: tuple[tuple[str, tuple[Scalar, ...]], ...]
    rules: tuple[Node, ...]
    is_strict: bool = True
    """Whether a rule with no value is an error. Otherwise it accepts the point."""

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(values) for name, values in self.params}


def split(
    params: Mapping[str, tuple[Scalar, ...]], rules: Sequence[Node], is_strict: bool = True
) -> list[Linked]:
    """Divide a space into groups that no rule links to each other. Each rule must read a parameter."""
    group_of = {name: frozenset([name]) for name in params}
    for rule in rules:
        merged = frozenset[str]().union(*map(group_of.__getitem__, rule.names))
        group_of.update(dict.fromkeys(merged, merged))
    rules_of: dict[frozenset[str], list[Node]] = {group: [] for group in group_of.values()}
    for rule in dict.fromkeys(rules):
        rules_of[group_of[rule.names[0]]].append(rule)

    groups = []
    for group in sorted(rules_of, key=min):
        group_params = tuple((name, params[name]) for name in sorted(group))
        groups.append(Linked(group_params, tuple(rules_of[group]), is_strict))
    return groups


def count_by_join(linked: Linked) -> int:
    """The number of valid combinations, none of which is kept."""
    count = 0
    for _, _, is_valid in _Join(linked).pieces({}):
        count += int(np.count_nonzero(is_valid))
    return count


def keys_by_join(linked: Linked, limit: int) -> NDArray[np.int64] | None:
    """The valid combinations as sorted positions in the raw cross product, or None if past `limit`."""
    pieces, count = [np.zeros(0, np.int64)], 0
    for piece in _Join(linked).pieces({}):
        joined = _select(*piece)
        keys = np.zeros(_length(joined), np.int64)
        for name, values in linked.params:
            keys = keys * len(values) + joined[name]
        pieces.append(keys)
        count += len(keys)
        if count > limit:
            return None
    keys = np.concatenate(pieces)
    keys.sort()
    return keys


def piece_size(terms: int) -> int:
    """How many rows to evaluate at once. Each term holds a value for each row, so long rules get fewer."""
    return min(_PIECE, _MOST_VALUES_HELD // min(terms + 1, MAX_TERMS))


def raise_if_undefined(rule: Node, values: Mapping[str, Sequence[Scalar]], rows: Rows) -> None:
    """Name the first of `rows` at which the rule has no value."""
    for mask, cause in evaluate(rule, _columns(values, rows)).truth().undefined:
        for row in np.flatnonzero(np.broadcast_to(mask, _length(rows)))[:1]:
            point = ", ".join(f"{name}={spell(values[name][rows[name][row]])}" for name in rule.names)
            raise UndefinedRuleError(rule, f"{cause} at {point}")


def _columns(values: Mapping[str, Sequence[Scalar]], rows: Rows) -> dict[str, Column]:
    return {name: Column(values[name], codes) for name, codes in rows.items()}


def _select(rows: Rows, added: Rows, is_valid: NDArray[np.bool_]) -> Rows:
    """The valid pairs of one of `added` and one of `rows`, as rows with the parameters of both."""
    added_index, row_index = np.nonzero(is_valid)
    selected = {}
    for name, codes in rows.items():
        selected[name] = codes[row_index]
    for name, codes in added.items():
        selected[name] = codes[added_index]
    return selected


def _length(rows: Rows) -> int:
    return len(next(iter(rows.values()))) if rows else 1


class _Join:
    def __init__(self, linked: Linked) -> None:
        self.values = dict(linked.params)
        self.is_strict = linked.is_strict
        self.steps = self._plan(linked.rules)
        self.in_doubt: dict[Node, None] = {}
        """The rules that had no value at some row, as an ordered set."""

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
            # Serve the rule that is cheapest to finish, so that rows are filtered as early as can be.
            names = min(map(missing, waiting), key=self._width, default=list(self.values))
            groups: list[list[str]] = [[]]
            for name in reversed(names):  # so that the last step, which has the most rows, is a full one
                if groups[0] and self._width([name, *groups[0]]) > _WIDEST_STEP:
                    groups.insert(0, [])
                groups[0].append(name)
            for group in groups:
                joined.update(group)
                codes = np.indices([len(self.values[name]) for name in group]).reshape(len(group), -1)
                ready = [rule for rule in waiting if not missing(rule)]
                steps.append((dict(zip(group, codes, strict=True)), ready))
            waiting = list(filter(missing, waiting))
        return steps

    def pieces(self, rows: Rows, step: int = 0) -> Iterator[tuple[Rows, Rows, NDArray[np.bool_]]]:
        """The rows before the last step, the rows that it adds, and which pairs of the two are valid."""
        added, rules = self.steps[step]
        terms = sum(rule.terms for rule in rules)
        stride = max(1, piece_size(terms) // _length(added))
        # The added rows stand upright, so that NumPy broadcasts them against a piece and copies neither.
        upright = {name: codes[:, None] for name, codes in added.items()}
        for start in range(0, _length(rows), stride):
            piece = {name: codes[start : start + stride] for name, codes in rows.items()}
            columns = _columns(self.values, piece | upright)
            is_valid = np.ones((_length(added), _length(piece)), bool)
            evaluated: dict[Node, Outcome] | None = {} if terms <= MAX_TERMS else None
            for rule in rules:
                is_valid &= self._accepts(rule, evaluate(rule, columns, evaluated).truth())

            # Depth first, so that only one piece of each step is in memory.
            if step + 1 < len(self.steps):
                yield from self.pieces(_select(piece, added, is_valid), step + 1)
                continue
            for rule in self.in_doubt if self.is_strict else ():
                raise_if_undefined(rule, self.values, _select(piece, added, is_valid))
            yield piece, added, is_valid

    def _accepts(self, rule: Node, outcome: Outcome) -> NDArray[np.bool_]:
        # A later rule may yet reject the rows that have no value, and the order of rules must not matter.
        accepted = outcome.array()
        for rows, _ in outcome.undefined:
            self.in_doubt[rule] = None
            accepted = accepted | rows
        return accepted
