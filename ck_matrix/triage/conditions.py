"""A condition on targets, in words and as an expression of the matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.model.targets import Scalar, Target, spell

__all__ = ["Clause", "Condition", "clause_name", "in_words", "value_of"]

_PARAMETER_CALLED_OP = "params.op"


def clause_name(parameter: str) -> str:
    """A matrix cannot have a parameter called `op`, but a test function can, and it is not the cell's op."""
    return _PARAMETER_CALLED_OP if parameter == "op" else parameter


def value_of(target: Target, name: str) -> Scalar | None:
    """The target's op, or its value of an axis or a parameter. None where it lacks the name."""
    if name == "op":
        return target.cell.op
    if name == _PARAMETER_CALLED_OP:
        return target.params.get("op")
    return target.params.get(name, target.cell.get(name))


def in_words(phrases: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    if len(phrases) < 2:
        return "".join(phrases)
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}"


@dataclass(frozen=True, slots=True)
class Clause:
    """`name` has one of `values`, out of those in `domain`. Both are in the order of the matrix."""

    name: str
    values: tuple[Scalar, ...]
    domain: tuple[Scalar, ...]

    @property
    def comparison(self) -> tuple[str, Scalar] | None:
        """The one comparison that picks the values from the domain, if there is one."""
        if len(self.values) == 1:
            return "==", self.values[0]
        if self.takes_any_value:
            return None
        # Numbers are sorted, so a run of them at either end of the domain is a threshold.
        if not any(isinstance(value, str | bool) for value in self.domain):
            if self.values == self.domain[-len(self.values) :]:
                return ">=", self.values[0]
            if self.values == self.domain[: len(self.values)]:
                return "<=", self.values[-1]
        if len(self.values) == len(self.domain) - 1:
            [left_out] = set(self.domain).difference(self.values)
            return "!=", left_out
        return None

    @property
    def takes_any_value(self) -> bool:
        """Such a clause still says something: that the target has this parameter at all."""
        return len(self.values) == len(self.domain)

    @property
    def expression(self) -> str:
        """For the `when` of a known failure."""
        if comparison := self.comparison:
            operator, value = comparison
            return f"{self.name} {operator} {_literal(value)}"
        return f"{self.name} in ({', '.join(map(_literal, self.values))})"

    def __str__(self) -> str:
        if comparison := self.comparison:
            operator, value = comparison
            return f"{self.name}{operator.replace('==', '=')}{spell(value)}"
        if self.takes_any_value:
            return f"any {self.name}"
        return f"{self.name} in ({', '.join(map(spell, self.values))})"


def _literal(value: Scalar) -> str:
    return repr(str(value)) if isinstance(value, str) else spell(value)


@dataclass(frozen=True, slots=True)
class Condition:
    """All of its clauses hold. With none, it holds for every target."""

    clauses: Sequence[Clause] = ()

    def holds(self, target: Target) -> bool:
        return all(value_of(target, clause.name) in clause.values for clause in self.clauses)

    def record(self) -> dict[str, tuple[Scalar, ...]]:
        return {clause.name: clause.values for clause in self.clauses}

    def __str__(self) -> str:
        return in_words(list(map(str, self.clauses)))
