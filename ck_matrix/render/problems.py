"""The matrix's known gaps and known failures, worded for a page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.model.axes import Selector, any_matches, any_op
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import FAILURES, STATUSES
from ck_matrix.model.spaces import KnownFailure
from ck_matrix.model.targets import Cell

__all__ = ["KnownProblem", "known_problems"]

_MOST_OPS_NAMED = 20
_EFFECT_OF_STATUS = {
    "refused": "is refused",
    "timed-out": "times out",
    "crashed": "crashes",
    "build-failed": "does not build",
    "wrong": "gives wrong results",
}


@dataclass(frozen=True, slots=True)
class KnownProblem:
    """Something that is wrong with cells that the table shows as supported. All of it is plain text."""

    name: str
    backend: str | None
    """None where it holds for all back ends."""
    effect: str
    selectors: tuple[Selector, ...]
    condition: str
    """Which targets of those cells it affects. Empty means all."""
    reason: str
    link: str = ""

    def affects(self, cell: Cell) -> bool:
        return any_matches(self.selectors, cell)

    def affects_op(self, op: str) -> bool:
        return any_op(self.selectors, [op])

    @property
    def where(self) -> str:
        """Such as `sum (half or single, forward)`."""
        return "; ".join(map(_describe, self.selectors))


def known_problems(matrix: Matrix) -> list[KnownProblem]:
    """Gaps, then failures, in the order of the files."""
    problems = []
    for gap in matrix.known_gaps.values():
        problems.append(KnownProblem(gap.name, gap.backend, "nothing to build", gap.cells, "", gap.reason))
    for failure in matrix.known_failures.values():
        problems.append(
            KnownProblem(
                name=failure.name,
                backend=failure.backend,
                effect=_effect(failure),
                selectors=_narrowed_to_ops(matrix, failure),
                condition=" ".join(failure.when.text.split()) if failure.when else "",
                reason=failure.reason,
                link=failure.link,
            )
        )
    return problems


def _effect(failure: KnownFailure) -> str:
    if failure.statuses == FAILURES:
        return "fails"
    statuses = sorted(failure.statuses, key=STATUSES.index, reverse=True)
    return " or ".join(_EFFECT_OF_STATUS.get(status, status) for status in statuses)


def _narrowed_to_ops(matrix: Matrix, failure: KnownFailure) -> tuple[Selector, ...]:
    """An entry that names no op applies to those whose spaces have the parameters of its condition."""
    ops = set()
    for (_, op), space in matrix.spaces.items():
        if failure.name in space.known_failures:
            ops.add(op)
    selectors = []
    for selector in failure.cells:
        is_open = selector.ops is None and 0 < len(ops) < len(matrix.ops)
        selectors.append(Selector(frozenset(ops), selector.values) if is_open else selector)
    return tuple(selectors)


def _describe(selector: Selector) -> str:
    ops = "any op" if selector.ops is None else _some_of(sorted(selector.ops))
    values = [" or ".join(sorted(values)) for _, values in sorted(selector.values.items())]
    return f"{ops} ({', '.join(values)})" if values else ops


def _some_of(names: Sequence[str]) -> str:
    more = len(names) - _MOST_OPS_NAMED
    return ", ".join(names[:_MOST_OPS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
