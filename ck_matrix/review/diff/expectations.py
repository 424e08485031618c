"""Compare what two matrices demand of machine code.

An expectation makes up to three demands: `contains`, `lacks` and `max_spills`. Each demand of the base is
looked for among all those of the head, so expectations can be renamed, split and joined freely.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ck_matrix.expressions import Node
from ck_matrix.resolve.targets import CellSpace
from ck_matrix.review.diff.difference import Edit, EditKind
from ck_matrix.review.diff.pairs import MatrixPair, SpacePair, bind_condition, count_where, same_formula

__all__ = ["expectation_edits"]


@dataclass(frozen=True, slots=True)
class _Demand:
    """One key of one expectation, in one cell."""

    name: str
    key: str
    value: str | int
    condition: Node

    def implies(self, other: _Demand) -> bool:
        """Whether code that meets this demand meets `other` too."""
        if self.key != other.key:
            return False
        # A lower limit on spills implies a higher one. A pattern implies only itself.
        if isinstance(self.value, int) and isinstance(other.value, int):
            return self.value <= other.value
        return self.value == other.value

    def __str__(self) -> str:
        return f"{self.key}: {self.value}"


def expectation_edits(matrices: MatrixPair) -> Iterator[Edit]:
    for spaces in matrices.spaces.values():
        for cell in spaces.cells_to_compare(_is_unedited(spaces)):
            old_space, new_space = spaces.in_cell(cell)
            for edit in _compare(new_space, _demands(old_space), _demands(new_space)):
                yield dataclasses.replace(edit, backend=spaces.backend, cells=(cell,))


def _is_unedited(spaces: SpacePair) -> bool:
    old, new = spaces.base.expectations, spaces.head.expectations
    if len(old) != len(new):
        return False
    for (old_when, old_expectation), (new_when, new_expectation) in zip(old, new, strict=True):
        if old_expectation != new_expectation or not same_formula(old_when, new_when):
            return False
    return True


def _demands(space: CellSpace) -> list[_Demand]:
    demands = []
    for when, expectation in space.binding.space.expectations:
        condition = bind_condition(space, when)
        for key in ("contains", "lacks", "max_spills"):
            if (value := getattr(expectation, key)) is not None:
                demands.append(_Demand(expectation.name, key, value, condition))
    return demands


def _compare(
    space: CellSpace, old_demands: Sequence[_Demand], new_demands: Sequence[_Demand]
) -> Iterator[Edit]:
    # Names play no part in whether something is lost. They only decide how the loss is worded.
    successors = {(demand.name, demand.key): demand for demand in new_demands}
    reported = []  # new demands that are already mentioned as a change of an old one
    for demand in old_demands:
        freed = _count_unmatched(space, demand, new_demands)
        if not freed:
            continue
        successor = successors.get((demand.name, demand.key))
        if successor is None:
            yield Edit(EditKind.EXPECTATION_REMOVED, demand.name, str(demand), targets=freed)
        elif successor.implies(demand):
            yield Edit(EditKind.EXPECTATION_NARROWED, demand.name, str(demand), targets=freed)
        elif demand.key == "max_spills":
            reported.append(successor)
            yield Edit(EditKind.EXPECTATION_LOOSENED, demand.name, str(demand), str(successor), targets=freed)
        else:
            # Which of two patterns is stricter is for a person to say. Where the new one applies is not.
            reported.append(successor)
            yield Edit(EditKind.EXPECTATION_CHANGED, demand.name, str(demand), str(successor), targets=freed)
            stand_in = dataclasses.replace(successor, value=demand.value)
            if freed := _count_unmatched(space, demand, [*new_demands, stand_in]):
                yield Edit(EditKind.EXPECTATION_NARROWED, demand.name, str(demand), targets=freed)

    for demand in new_demands:
        if demand not in reported and (targets := _count_unmatched(space, demand, old_demands)):
            yield Edit(EditKind.EXPECTATION_ADDED, demand.name, after=str(demand), targets=targets)


def _count_unmatched(space: CellSpace, demand: _Demand, others: Sequence[_Demand]) -> int:
    """The targets that `demand` applies to, and that none of `others` holds to as much."""
    as_strict = [other.condition for other in others if other.implies(demand)]
    return count_where(space, demand.condition, as_strict)
