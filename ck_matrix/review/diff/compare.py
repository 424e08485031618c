"""Compare two sides, and gather all that differs."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.review.diff import cells, expectations, known_failures, problems, sampling, settings, targets
from ck_matrix.review.diff.difference import CodeChange, Difference, Edit, EditKind, Side
from ck_matrix.review.diff.pairs import MatrixPair
from ck_matrix.review.products import Columns, columns_of

__all__ = ["EDIT_FINDERS", "compare"]


def _accepted_warnings(matrices: MatrixPair) -> Iterator[Edit]:
    known = {(accepted.check, accepted.about) for accepted in matrices.base.accepted_warnings}
    for accepted in matrices.head.accepted_warnings:
        if (accepted.check, accepted.about) not in known:
            subject = f"{accepted.check} {accepted.about}".strip()
            yield Edit(EditKind.WARNING_ACCEPTED, subject, location=accepted.location)


EDIT_FINDERS: Sequence[Callable[[MatrixPair], Iterable[Edit]]] = (
    known_failures.known_failure_edits,
    known_failures.known_failures_of_new_cells,
    known_failures.known_gap_edits,
    settings.backend_edits,
    settings.setting_edits,
    settings.attribute_edits,
    settings.derived_value_edits,
    expectations.expectation_edits,
    problems.problem_edits,
    targets.removed_cases,
    cells.build_option_edits,
    cells.held_off_values,
    cells.notes_with_unchanged_text,
    sampling.tier_edits,
    sampling.weight_edits,
    sampling.new_op_edits,
    sampling.irrelevant_file_edits,
    _accepted_warnings,
)
"""Each yields an edit for each cell or op that it affects. Those that say the same are then merged."""


def compare(base: Side, head: Side) -> Difference:
    """At least one side must have a matrix."""
    old, new = base.matrix or _emptied(head), head.matrix or _emptied(base)
    matrices = MatrixPair(old, new)
    # Cells are listed in the order of the head's table, unless only the base is a real matrix.
    columns = columns_of(old, new) if head.is_page and not base.is_page else columns_of(new, old)
    old_ops = dict.fromkeys(matrices.renames.get(op, op) for op in old.ops)
    difference = Difference(
        base,
        head,
        tuple(columns),
        added_ops=[op for op in new.ops if op not in old_ops],
        removed_ops=[op for op in old_ops if op not in new.ops],
        renamed_ops=matrices.renames,
    )
    if difference.marks_only:
        return _compare_marks(difference, matrices, columns)

    # The counts serve four questions: the totals, the emptied cells, the replaced targets and the shares.
    before, after = targets.count_targets(matrices)
    edits: list[Edit] = []
    # A root that is created or deleted as a whole has no edits to speak of.
    if base.matrix and head.matrix:
        edits.extend(targets.replaced_targets(matrices, before, after))
        for find_edits in EDIT_FINDERS:
            edits.extend(find_edits(matrices))
    weakened: list[Edit] = []
    to_review: list[Edit] = []
    for edit in _merge(edits):
        (weakened if edit.kind.is_loss else to_review).append(edit)
    return dataclasses.replace(
        difference,
        gained=cells.group_by_cause(cells.gained_cells(matrices), columns),
        lost=cells.group_by_cause(cells.lost_cells(matrices), columns),
        emptied=cells.group_by_cause(targets.emptied_cells(matrices, before, after), columns),
        targets=targets.target_changes(matrices, before, after),
        shares=sampling.share_changes(matrices, before, after),
        codes=_code_changes(old, new),
        weakened=weakened,
        to_review=to_review,
    )


def _emptied(side: Side) -> Matrix:
    """A stand-in for a missing matrix: this side's, with nothing in it."""
    assert side.matrix
    return dataclasses.replace(side.matrix, axes={}, ops={}, notes={}, weights={}, backends={}, spaces={})


def _compare_marks(difference: Difference, matrices: MatrixPair, columns: Columns) -> Difference:
    """A page has no spaces and gives no causes, so only its ticks and weights can be compared."""
    # A real matrix is reduced to its ticks too. Otherwise each cell that a note turns off would seem lost.
    before, after = cells.marked_cells(matrices.before), cells.marked_cells(matrices.after)
    return dataclasses.replace(
        difference,
        gained=cells.group_by_cause(_only_in(after, before), columns),
        lost=cells.group_by_cause(_only_in(before, after), columns),
        shares=sampling.share_changes(matrices, {}, {}),
    )


def _only_in(marked: Iterable[Cell], others: Iterable[Cell]) -> dict[Cell, str]:
    """In the order of `marked`, each with an empty cause."""
    causes = dict.fromkeys(marked, "")
    for cell in others:
        causes.pop(cell, None)
    return causes


def _merge(edits: Iterable[Edit]) -> list[Edit]:
    """Join the edits that differ only in their cells, in an order that the files do not affect."""
    groups: defaultdict[tuple[object, ...], list[Edit]] = defaultdict(list)
    for edit in edits:
        groups[edit.kind, edit.subject, edit.before, edit.after, edit.backend, edit.location].append(edit)
    merged = []
    for group in groups.values():
        affected: set[Cell] = set()
        total = None  # stays so for the kinds that count no targets
        for edit in group:
            affected.update(edit.cells)
            if edit.targets is not None:
                total = (total or 0) + edit.targets
        merged.append(dataclasses.replace(group[0], cells=tuple(sorted(affected)), targets=total))
    kinds = list(EditKind)
    return sorted(
        merged,
        key=lambda edit: (
            kinds.index(edit.kind),
            edit.backend or "",
            edit.subject,
            str(edit.before),
            str(edit.after),
        ),
    )


def _code_changes(old: Matrix, new: Matrix) -> list[CodeChange]:
    before, after = _codes(old), _codes(new)
    changes = []
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) != after.get(key):
            changes.append(CodeChange(*key, before.get(key), after.get(key)))
    return changes


def _codes(matrix: Matrix) -> dict[tuple[str, str], int]:
    codes = {}
    for axis in matrix.axes.values():
        for value in axis.values.values():
            if value.code is not None:
                codes[axis.name, value.name] = value.code
    return codes
