"""Compare which cells two matrices support, and the notes that decide it."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ck_matrix.model.axes import any_matches
from ck_matrix.model.matrix import Note
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import CellCause, Standing
from ck_matrix.review.diff.difference import CellGroup, Edit, EditKind
from ck_matrix.review.diff.pairs import MatrixPair
from ck_matrix.review.products import Columns, fold

__all__ = [
    "build_option_edits",
    "gained_cells",
    "group_by_cause",
    "held_off_values",
    "lost_cells",
    "marked_cells",
    "notes_with_unchanged_text",
]


def lost_cells(matrices: MatrixPair) -> dict[Cell, str]:
    """Each cell that only the base supports, with why the head does not."""
    lost = {}
    for cell, standing in matrices.before.items():
        if not standing.supported:
            continue
        if cell in matrices.after:
            if causes := matrices.after[cell].causes:
                lost[cell] = "; ".join(map(_quote, causes))
        elif cell.op in matrices.head.ops:
            lost[cell] = f"taken out of the op's lists ({matrices.head.ops[cell.op].location})"
        else:
            lost[cell] = "the op is removed"
    return lost


def _quote(cause: CellCause) -> str:
    return f"{cause.label} ({cause.location}): {cause.text}"


def gained_cells(matrices: MatrixPair) -> dict[Cell, str]:
    """Each cell that only the head supports, with why it does."""
    gained = {}
    for op, cells in matrices.supported.items():
        location = matrices.head.ops[op].location
        is_new_op = matrices.base_op(op) not in matrices.base.ops
        for cell in cells:
            if cell not in matrices.before:
                gained[cell] = f"{'a new op' if is_new_op else 'new in the lists of the op'} ({location})"
            elif causes := matrices.before[cell].causes:
                labels = dict.fromkeys(cause.label for cause in causes)
                gained[cell] = f"no longer kept off by {' and '.join(labels)}"
    return gained


def marked_cells(standings: Mapping[Cell, Standing]) -> list[Cell]:
    """The cells that a reader of the table takes to be supported: the product of each row's ticks."""
    ticks: dict[str, defaultdict[str, set[tuple[str, str]]]] = {}
    for cell, standing in standings.items():
        if standing.supported:
            ticks_by_axis = ticks.setdefault(cell.op, defaultdict(set))
            for axis, value in cell.coordinates:
                ticks_by_axis[axis].add((axis, value))
    cells = []
    for op, ticks_by_axis in ticks.items():
        for coordinates in itertools.product(*map(sorted, ticks_by_axis.values())):
            cells.append(Cell(op, coordinates))
    return cells


def group_by_cause(causes: Mapping[Cell, str], columns: Columns) -> list[CellGroup]:
    cells_by_cause: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell, cause in causes.items():
        cells_by_cause[cell.op, cause].append(cell)
    groups = []
    for (_, cause), cells in cells_by_cause.items():
        for product in fold(cells, columns):
            groups.append(CellGroup(product, cause))
    return groups


def build_option_edits(matrices: MatrixPair) -> Iterator[Edit]:
    """Options are compared for each cell, so a narrower `when` or a dropped citation shows as a lost one."""
    for cell in itertools.chain.from_iterable(matrices.kept.values()):
        old, new = matrices.before[cell], matrices.after[cell]
        if not old.needs and not new.needs:
            continue
        old_options, new_options = old.options, new.options
        for note in old.needs:
            for option, value in note.needs.items():
                if option not in new_options:
                    # Point at the note as it is now, unless it is gone.
                    location = matrices.head.notes.get(note.name, note).location
                    kind = EditKind.BUILD_OPTION_REMOVED
                    yield Edit(kind, note.name, f"{option}={value}", location=location, cells=(cell,))
        for option, value in new_options.items():
            if old_options.get(option) != value:
                subject = f"the build option {option}"
                yield Edit(EditKind.SETTING_CHANGED, subject, old_options.get(option), value, cells=(cell,))


def held_off_values(matrices: MatrixPair) -> Iterator[Edit]:
    """A value added to an op gains nothing while a note's `only` leaves it out, which is easy to miss."""
    for cell, standing in matrices.after.items():
        if standing.supported or cell in matrices.before:
            continue
        old_op = matrices.base.ops.get(matrices.base_op(cell.op))
        # Whoever writes a new op cites its notes on purpose.
        if old_op is None:
            continue
        for cause in standing.causes:
            if cause.kind != "note":
                continue
            note = matrices.head.notes[cause.name]
            # The cell may be off for another of its values, which is no news.
            for axis, value in cell.coordinates:
                if value not in old_op.values.get(axis, ()) and _only_excludes(note, cell.op, axis, value):
                    kind = EditKind.VALUE_HELD_OFF
                    yield Edit(kind, note.name, after=value, location=note.location, cells=(cell,))


def _only_excludes(note: Note, op: str, axis: str, value: str) -> bool:
    selectors = [selector for selector in note.only if selector.has_op(op)]
    for selector in selectors:
        if axis not in selector.values or value in selector.values[axis]:
            return False
    return bool(selectors)


def notes_with_unchanged_text(matrices: MatrixPair) -> Iterator[Edit]:
    """The page prints a note's text and not its constraint, so the two can drift apart."""
    for name, new in matrices.head.notes.items():
        old = matrices.base.notes.get(name)
        if old is None or old.text.split() != new.text.split():
            continue
        # Selectors that differ may still mean the same, so those are tried on the cells.
        if (old.unsupported, old.only, old.when) == (new.unsupported, new.only, new.when):
            is_changed = old.needs != new.needs
        else:
            is_changed = old.needs != new.needs or _has_other_effect(matrices, old, new)
        if is_changed:
            yield Edit(EditKind.NOTE_TEXT_UNCHANGED, name, location=new.location)


def _has_other_effect(matrices: MatrixPair, old: Note, new: Note) -> bool:
    """Whether the two versions of a note treat some cell differently."""
    # A constraint holds for the ops that cite its note. An op that starts or stops is no edit to the note.
    ops = set()
    for name, new_op in matrices.head.ops.items():
        old_op = matrices.base.ops.get(matrices.base_op(name))
        if old_op and (old.name in old_op.notes) == (new.name in new_op.notes):
            ops.add(name)
    # New cells count too, for a value that is added to an op and to the note's `only` at once.
    for cell in itertools.chain(matrices.before, matrices.after):
        if cell.op in ops and _effect(old, matrices.base_cell(cell)) != _effect(new, cell):
            return True
    return False


def _effect(note: Note, cell: Cell) -> tuple[bool, bool]:
    """Whether the note turns the cell off, and whether it gives the cell build options."""
    is_restricted = any(selector.has_op(cell.op) for selector in note.only)
    is_off = any_matches(note.unsupported, cell) or (is_restricted and not any_matches(note.only, cell))
    return is_off, any_matches(note.when, cell)
