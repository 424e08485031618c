"""A condition on targets, in words and as a known-failure entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.model.targets import Scalar, Target, spell

__all__ = ["Clause", "Condition", "value_of"]


def value_of(target: Target, name: str) -> Scalar | None:
    """Of `op`, an axis or a parameter. None where the target lacks it."""
    return target.cell.op if name == "op" else target.params.get(name, target.cell.get(name))


@dataclass(frozen=True, slots=True)
class Clause:
    """`name` has one of `values`. Both lists are in the order of the matrix."""

    name: str
    values: tuple[Scalar, ...]
    domain: tuple[Scalar, ...]

    @property
    def comparison(self) -> tuple[str, Scalar] | None:
        """The one comparison that picks the values from the domain, if there is one."""
        if len(self.values) == 1:
            return "==", self.values[0]
        if self.values != self.domain and not any(isinstance(value, str | bool) for value in self.domain):
            if self.values == self.domain[-len(self.values) :]:
                return ">=", self.values[0]
            if self.values == self.domain[: len(self.values)]:
                return "<=", self.values[-1]
        others = [value for value in self.domain if value not in self.values]
        return ("!=", others[0]) if len(others) == 1 else None

    @property
    def expression(self) -> str:
        if comparison := self.comparison:
            return f"{self.name} {comparison[0]} {_literal(comparison[1])}"
        return f"{self.name} in ({', '.join(map(_literal, self.values))})"

    def __str__(self) -> str:
        if comparison := self.comparison:
            return f"{self.name}{comparison[0].replace('==', '=')}{spell(comparison[1])}"
        return f"{self.name} in ({', '.join(map(spell, self.values))})"


def _literal(value: Scalar) -> str:
    return repr(str(value)) if isinstance(value, str) else spell(value)


@dataclass(frozen=True, slots=True)
class Condition:
    """All of its clauses hold. With none, it holds for every target."""

    clauses: Sequence[Clause] = ()

    def holds(self, target: Target) -> bool:
        return all(value_of(target, clause.name) in clause.values for clause in self.clauses)

    def __str__(self) -> str:
        words = list(map(str, self.clauses))
        return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
