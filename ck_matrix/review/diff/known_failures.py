"""Compare the failures that two matrices excuse.

Entries are compared by what they cover, never by name or text. Renaming one, splitting one in two or
rewriting its condition therefore reports nothing, while an untouched entry is reported if it comes to
cover more through an edited table or attribute.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ck_matrix.expressions import Node
from ck_matrix.model.axes import any_matches
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import Status
from ck_matrix.model.spaces import KnownFailure
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import CellSpace
from ck_matrix.review.diff.difference import Edit, EditKind
from ck_matrix.review.diff.pairs import (
    MatrixPair,
    SpacePair,
    bind_condition,
    count_where,
    same_formula,
)

__all__ = ["known_failure_edits", "known_failures_of_new_cells", "known_gap_edits"]

_Outcome = tuple[Status, str | None]
"""A way to fail: a status and a signature, where None stands for any message."""


@dataclass(frozen=True, slots=True)
class _Entry:
    """A known failure in one cell."""

    failure: KnownFailure
    condition: Node

    def outcomes(self) -> Iterator[_Outcome]:
        signatures: list[str | None] = [*sorted(self.failure.signatures)] or [None]
        return itertools.product(sorted(self.failure.statuses), signatures)

    def excuses(self, outcome: _Outcome) -> bool:
        status, signature = outcome
        signatures = self.failure.signatures
        return status in self.failure.statuses and (not signatures or signature in signatures)


def known_failure_edits(matrices: MatrixPair) -> Iterator[Edit]:
    for spaces in matrices.spaces.values():
        for cell in spaces.cells_to_compare(_is_unedited(spaces)):
            old_space, new_space = spaces.in_cell(cell)
            old_entries, new_entries = _entries(matrices.base, old_space), _entries(matrices.head, new_space)
            yield from _losses(new_space, old_entries, new_entries)

            # The same question the other way round finds what is no longer excused.
            for entry, _, _ in _newly_excused(new_space, new_entries, old_entries):
                name = entry.failure.name
                yield Edit(EditKind.KNOWN_FAILURE_NARROWED, name, backend=spaces.backend, cells=(cell,))


def known_failures_of_new_cells(matrices: MatrixPair) -> Iterator[Edit]:
    """A cell that arrives quarantined is shown as supported, and may never have worked."""
    for (backend, op), space in matrices.head.spaces.items():
        if not space.known_failures:
            continue
        spaces = matrices.spaces.get((backend, op))
        # These were compared with their former selves, above.
        compared = set(spaces.cells if spaces else ())
        for cell in matrices.supported.get(op, ()):
            if cell in compared:
                continue
            new_space = matrices.head_space(backend, cell)
            assert new_space
            new_entries = _entries(matrices.head, new_space)

            # An entry that the base had already, and that would have covered the cell, is not news.
            old_entries = []
            for entry in new_entries:
                old = matrices.base.known_failures.get(entry.failure.name)
                if (
                    old
                    and old.backend in (None, backend)
                    and any_matches(old.cells, matrices.base_cell(cell))
                    and same_formula(old.when, entry.failure.when)
                ):
                    old_entries.append(_Entry(old, entry.condition))
            yield from _losses(new_space, old_entries, new_entries)


def _is_unedited(spaces: SpacePair) -> bool:
    if spaces.base.known_failures.keys() != spaces.head.known_failures.keys():
        return False
    for name, when in spaces.head.known_failures.items():
        old, new = spaces.matrices.base.known_failures[name], spaces.matrices.head.known_failures[name]
        if (old.cells, old.statuses, old.signatures) != (new.cells, new.statuses, new.signatures):
            return False
        if not same_formula(spaces.base.known_failures[name], when):
            return False
    return True


def _entries(matrix: Matrix, space: CellSpace) -> list[_Entry]:
    """Sorted by name, so that the order of the files does not decide which entry a target counts for."""
    entries = []
    for name, when in sorted(space.binding.space.known_failures.items()):
        failure = matrix.known_failures[name]
        if any_matches(failure.cells, space.binding.cell):
            condition = bind_condition(space, when)
            if condition.value is not False:
                entries.append(_Entry(failure, condition))
    return entries


def _losses(space: CellSpace, old_entries: Sequence[_Entry], new_entries: Sequence[_Entry]) -> Iterator[Edit]:
    for entry, outcomes, targets in _newly_excused(space, old_entries, new_entries):
        yield Edit(
            EditKind.KNOWN_FAILURE_WIDENED if outcomes else EditKind.TARGETS_QUARANTINED,
            entry.failure.name,
            after=_describe(outcomes) if outcomes else None,
            backend=space.binding.space.backend,
            location=entry.failure.location,
            cells=(space.binding.cell,),
            targets=targets,
        )


def _newly_excused(
    space: CellSpace, old_entries: Sequence[_Entry], new_entries: Sequence[_Entry]
) -> Iterator[tuple[_Entry, Sequence[_Outcome], int]]:
    """What each new entry excuses beyond all the old ones, and for how many targets.

    Outcomes are given for targets that were quarantined before, and none for targets that were not.
    """
    old_conditions = [entry.condition for entry in old_entries]
    old_by_condition = {entry.condition: entry for entry in old_entries}
    counted: list[Node] = []
    for entry in new_entries:
        # Most entries are untouched, and need no counting.
        twin = old_by_condition.get(entry.condition)
        if twin and all(map(twin.excuses, entry.outcomes())):
            continue

        # A target that several new entries cover counts for the first, so the counts add up.
        if targets := count_where(space, entry.condition, [*old_conditions, *counted]):
            yield entry, (), targets
        counted.append(entry.condition)

        # An outcome is new for the targets outside those old entries that excused it. Outcomes that the
        # same old entries excused share one count.
        outcomes_by_cover: defaultdict[tuple[Node, ...], list[_Outcome]] = defaultdict(list)
        for outcome in entry.outcomes():
            cover = tuple(old.condition for old in old_entries if old.excuses(outcome))
            outcomes_by_cover[cover].append(outcome)
        never_quarantined = count_where(space, entry.condition, old_conditions)
        for cover, outcomes in outcomes_by_cover.items():
            if targets := count_where(space, entry.condition, cover) - never_quarantined:
                yield entry, outcomes, targets


def _describe(outcomes: Sequence[_Outcome]) -> str:
    statuses: dict[str, None] = {}
    messages: dict[str, None] = {}
    for status, signature in outcomes:
        statuses[status] = None
        messages[repr(signature) if signature else "any message"] = None
    return f"{', '.join(statuses)} with {' or '.join(messages)}"


def known_gap_edits(matrices: MatrixPair) -> Iterator[Edit]:
    """A gap silences the error that `check` gives for a supported cell with nothing to build."""
    base, head = matrices.base, matrices.head
    if _gap_declarations(base) == _gap_declarations(head):
        return
    supported: list[Cell] = list(itertools.chain.from_iterable(matrices.supported.values()))
    for backend, cell in itertools.product(head.backends, supported):
        old_gaps, new_gaps = base.gaps_of(backend, matrices.base_cell(cell)), head.gaps_of(backend, cell)
        # Which gap covers a cell does not matter, only whether one does.
        if not old_gaps:
            for gap in new_gaps:
                kind = EditKind.KNOWN_GAP_ADDED
                yield Edit(kind, gap.name, backend=backend, location=gap.location, cells=(cell,))
        elif not new_gaps:
            for gap in old_gaps:
                yield Edit(EditKind.KNOWN_GAP_REMOVED, gap.name, backend=backend, cells=(cell,))


def _gap_declarations(matrix: Matrix) -> object:
    return {name: (gap.backend, gap.cells) for name, gap in matrix.known_gaps.items()}
