"""Which cells exist, which are supported, and why not."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ck_matrix.errors import Location
from ck_matrix.model.axes import EVERYTHING, Selector, any_matches
from ck_matrix.model.matrix import Matrix, Note, Op
from ck_matrix.model.targets import Cell

__all__ = ["CellCause", "Standing", "standings", "supported_cells"]


@dataclass(frozen=True, slots=True)
class CellCause:
    """One declaration that keeps a cell from being supported."""

    kind: Literal["op", "note", "state"]
    name: str
    """The name of that op, note or state."""
    text: str
    location: Location

    @property
    def label(self) -> str:
        """How messages, pages and the JSON export name the cause, such as `note 7`."""
        return "its op" if self.kind == "op" else f"{self.kind} {self.name}"


@dataclass(frozen=True, slots=True)
class Standing:
    """An implemented cell: whether it is supported, why not, and what it needs."""

    cell: Cell
    causes: tuple[CellCause, ...]
    state: str | None
    """The further state that it is in, unless something turns it off outright."""
    needs: tuple[Note, ...]
    """The notes whose build options it needs."""

    @property
    def supported(self) -> bool:
        return not self.causes

    @property
    def options(self) -> dict[str, str]:
        options: dict[str, str] = {}
        for note in self.needs:
            options.update(note.needs)
        return options


def supported_cells(matrix: Matrix, selection: Selector = EVERYTHING) -> list[Cell]:
    """In the order of the table."""
    return [standing.cell for standing in standings(matrix, selection) if standing.supported]


def standings(matrix: Matrix, selection: Selector = EVERYTHING) -> Iterator[Standing]:
    """Every implemented cell of the selection, in the order of the table."""
    notes = _notes_by_op(matrix)
    for op in matrix.ops.values():
        # A selection on an axis leaves out the ops that lack that axis.
        if selection.has_op(op.name) and set(selection.values) <= set(op.values):
            for cell in _cells(matrix, op, selection):
                yield _standing(matrix, op, notes[op.name], cell)


def _notes_by_op(matrix: Matrix) -> defaultdict[str, list[Note]]:
    """An index, so that a cell is held only against the notes that name its op."""
    notes: defaultdict[str, list[Note]] = defaultdict(list)
    for note in matrix.notes.values():
        op_names: set[str] = set()
        for selector in (*note.unsupported, *note.only, *note.when):
            op_names.update(selector.ops or ())
        for op_name in op_names:
            notes[op_name].append(note)
    return notes


def _cells(matrix: Matrix, op: Op, selection: Selector) -> Iterator[Cell]:
    choices = []
    for axis, values in op.values.items():
        wanted = selection.values.get(axis, frozenset(values)).intersection(values)
        choices.append([(axis, value) for value in matrix.axes[axis].values if value in wanted])
    for coordinates in itertools.product(*choices):
        yield Cell(op.name, tuple(sorted(coordinates)))


def _standing(matrix: Matrix, op: Op, notes: Sequence[Note], cell: Cell) -> Standing:
    causes = []
    for selector in op.unsupported:
        if selector.matches(cell):
            location = selector.location or op.location
            causes.append(CellCause("op", op.name, "The op declares it unsupported.", location))
    for selector in op.untried:
        if selector.matches(cell):
            text = "Its value is like another, and does not name the op under `supported` yet."
            causes.append(CellCause("op", op.name, text, selector.location or op.location))

    needs = []
    for note in notes:
        if selector_against := _selector_against(note, cell):
            causes.append(CellCause("note", note.name, note.text, selector_against.location or note.location))
        if any_matches(note.when, cell):
            needs.append(note)

    # A state such as "planned" counts only for a cell that nothing above has turned off.
    state = None if causes else _state(op, cell)
    if state and not matrix.states[state].supported:
        location = op.states[state][0].location or op.location
        causes.append(CellCause("state", state, matrix.states[state].meaning, location))
    return Standing(cell, tuple(causes), state, tuple(needs))


def _selector_against(note: Note, cell: Cell) -> Selector | None:
    """The first part of the note that turns the cell off."""
    for selector in note.unsupported:
        if selector.matches(cell):
            return selector
    # `only` turns off all other cells of the ops that it names.
    if not any_matches(note.only, cell):
        for selector in note.only:
            if selector.has_op(cell.op):
                return selector
    return None


def _state(op: Op, cell: Cell) -> str | None:
    for state, selectors in op.states.items():
        if any_matches(selectors, cell):
            return state
    return None
