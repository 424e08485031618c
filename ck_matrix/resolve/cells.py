"""Which cells exist, which are supported, and why not."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ck_matrix.errors import Location
from ck_matrix.model.axes import EVERYTHING, Selector, any_matches
from ck_matrix.model.matrix import Matrix, Note, Op
from ck_matrix.model.targets import Cell

__all__ = ["Cause", "Standing", "standings", "supported_cells"]


@dataclass(frozen=True, slots=True, order=True)
class Cause:
    """One declaration that keeps a cell from being supported."""

    name: str
    """Such as `note 7`."""
    text: str
    location: Location


@dataclass(frozen=True, slots=True)
class Standing:
    """Where an implemented cell stands."""

    cell: Cell
    causes: tuple[Cause, ...]
    state: str | None
    """The further state that it is in, unless something turns it off outright."""
    needs: tuple[Note, ...]
    """The notes whose build options it needs."""

    @property
    def supported(self) -> bool:
        return not self.causes

    @property
    def options(self) -> dict[str, str]:
        return {option: value for note in self.needs for option, value in note.needs.items()}


def supported_cells(matrix: Matrix, selection: Selector = EVERYTHING) -> list[Cell]:
    """In the order of the table."""
    return [standing.cell for standing in standings(matrix, selection) if standing.supported]


def standings(matrix: Matrix, selection: Selector = EVERYTHING) -> Iterator[Standing]:
    """Every implemented cell of the selection, in the order of the table."""
    notes: defaultdict[str, list[Note]] = defaultdict(list)
    for note in matrix.notes.values():
        for name in {
            op for selector in (*note.unsupported, *note.only, *note.when) for op in selector.ops or ()
        }:
            notes[name].append(note)
    for op in matrix.ops.values():
        if selection.has_op(op.name) and set(selection.values) <= set(op.values):
            for cell in _cells(matrix, op, selection):
                yield _standing(matrix, op, notes[op.name], cell)


def _cells(matrix: Matrix, op: Op, selection: Selector) -> Iterator[Cell]:
    lists = []
    for axis, values in op.values.items():
        wanted = selection.values.get(axis, frozenset(values)).intersection(values)
        lists.append([(axis, value) for value in matrix.axes[axis].values if value in wanted])
    return (Cell(op.name, tuple(sorted(coordinates))) for coordinates in itertools.product(*lists))


def _standing(matrix: Matrix, op: Op, notes: Sequence[Note], cell: Cell) -> Standing:
    causes = [
        Cause("its op", "The op declares it unsupported.", selector.location or op.location)
        for selector in op.unsupported
        if selector.matches(cell)
    ]
    for note in notes:
        against = [selector for selector in note.unsupported if selector.matches(cell)]
        if not any_matches(note.only, cell):
            against += [selector for selector in note.only if selector.has_op(op.name)]
        if against:
            causes.append(Cause(f"note {note.name}", note.text, against[0].location or note.location))
    state = (
        None
        if causes
        else next((name for name, cells in op.states.items() if any_matches(cells, cell)), None)
    )
    if state and not matrix.states[state].supported:
        where = op.states[state][0].location or op.location
        causes.append(Cause(f"state {state}", matrix.states[state].meaning, where))
    return Standing(cell, tuple(causes), state, tuple(note for note in notes if any_matches(note.when, cell)))
