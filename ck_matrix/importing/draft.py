"""From a sheet to the sections of a matrix, as plain data."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ck_matrix.errors import Fault
from ck_matrix.importing import prose
from ck_matrix.importing.columns import Table
from ck_matrix.importing.grouping import Axes, is_product
from ck_matrix.importing.layout import table_layout
from ck_matrix.importing.rows import Entry, RowReader
from ck_matrix.importing.sheet import Row, Sheet
from ck_matrix.importing.symbols import PARTIAL, Reading, slug
from ck_matrix.model.page import Column
from ck_matrix.render.marks import IMPLEMENTED
from ck_matrix.render.text import escape

__all__ = ["Draft", "make_draft"]

_OWN_KEYS = ("engine", "example")


@dataclass(slots=True)
class Draft:
    entries: dict[str, Entry] = field(default_factory=dict)
    sections: dict[str, Any] = field(default_factory=dict)
    """`axes`, `states`, `ops`, `notes` and the page's `tables`."""
    template: str = ""
    unplaced: list[Fault] = field(default_factory=list)


def make_draft(sheet: Sheet, tables: Sequence[Table], axes: Axes, is_markdown: bool) -> Draft:
    draft = Draft()
    cells = (row[table.op] for table in tables for row in table.grid.rows)
    notes = prose.find_footnotes(sheet, {name for cell in cells for name in prose.CITATION.findall(cell)})
    reader = RowReader(axes.file, axes.symbols, {note.name for note in notes}, draft.unplaced)
    placed: dict[str, tuple[Table, dict[int, Column], dict[str, Row]]] = {}
    for table in tables:
        title = prose.title_above(sheet, table.grid.span.start)
        name = _unused(slug(title)[:40] or "table" if len(tables) > 1 else "main", placed)
        columns = axes.place(table, title)
        rows: dict[str, Row] = {}
        for row in table.grid.rows:
            if entry := reader.read(row, table, columns):
                rows[_add(draft, entry, rows)] = row
        placed[name] = (table, columns, rows)
    axes.check_given()

    states = _states(draft, sheet)
    citing = defaultdict(list)
    for entry in draft.entries.values():
        for note_name in entry.notes:
            citing[note_name].append(entry.name)
    draft.sections = {
        "axes": {name: _axis(labels, name == axes.device) for name, labels in axes.labels.items()},
        "states": states,
        "ops": {name: _op(entry, axes, states) for name, entry in draft.entries.items()},
        "notes": {note.name: prose.note_entry(note, citing[note.name], is_markdown) for note in notes},
        "tables": {name: table_layout(*own, axes, list(draft.entries)) for name, own in placed.items()},
    }
    draft.template = prose.template(sheet, {name: own[0].grid.span for name, own in placed.items()}, notes)
    return draft


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(len(taken) + 1 if len(taken) > 1000 else 2))
    return next(own for own in itertools.chain([name], numbered) if own not in taken)


def _add(draft: Draft, entry: Entry, same_table: Mapping[str, Row]) -> str:
    """Rows of several tables make one op, as long as that loses no mark. Gives the op's name."""
    first = draft.entries.get(entry.name)
    if first and entry.name not in same_table and not first.marks.keys() & entry.marks.keys():
        merged = first.marks | entry.marks
        if is_product((axis, reading) for (axis, _), reading in merged.items()):
            first.marks, first.details = merged, entry.details | first.details
            first.notes = list(dict.fromkeys(first.notes + entry.notes))
            first.family, first.weight = first.family or entry.family, first.weight or entry.weight
            return first.name
    if first:
        entry.label = entry.label or escape(entry.name).replace("\\|", "|")
        in_family = f"{entry.family}/{entry.name}" if entry.family not in ("", first.family) else entry.name
        entry.name = _unused(in_family, draft.entries)
        message = f"{first.name} is on line {first.location.line} too, so this row is the op {entry.name}"
        draft.unplaced.append(Fault(message, entry.location))
    draft.entries[entry.name] = entry
    return entry.name


def _axis(labels: Mapping[str, str], is_device: bool) -> dict[str, Any]:
    values = {value: {"label": label} if label != value else {} for value, label in labels.items()}
    return ({"device": True} if is_device else {}) | {
        "values": values if any(values.values()) else list(values)
    }


def _states(draft: Draft, sheet: Sheet) -> dict[str, dict[str, Any]]:
    """The further marks, from best to worst."""
    further = {own.mark: own for entry in draft.entries.values() for own in entry.marks.values() if own.state}
    states: dict[str, dict[str, Any]] = {}
    for reading in sorted(further.values(), key=lambda own: own.rank):
        assert reading.state
        meaning = prose.meaning_of(reading.mark, sheet) or reading.state.replace("_", " ").capitalize()
        entry = {"mark": reading.mark, "meaning": meaning, "supported": reading.state == PARTIAL}
        states[_unused(reading.state, states)] = entry
    return states


def _op(entry: Entry, axes: Axes, states: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    op: dict[str, Any] = {"label": entry.label, "family": entry.family}
    details = dict(entry.details)
    for key in _OWN_KEYS:  # the page shows these first, so one that stood later stays among the details
        if next(iter(details), None) == key:
            op[key] = details.pop(key)
    op = {key: value for key, value in (op | {"details": details}).items() if value}
    # An op with no axis at all would have one cell.
    op |= _values(entry.marks, axes) or {next(iter(axes.labels)): []}
    if {reading.mark for reading in entry.marks.values()} == {IMPLEMENTED}:
        op["supported"] = False
    elif unsupported := _selectors(entry, IMPLEMENTED, axes):
        op["unsupported"] = unsupported
    # A cell is in the first state that matches, which must be its worst.
    further = {name: _selectors(entry, states[name]["mark"], axes) for name in reversed(list(states))}
    if any(further.values()):
        op["states"] = {name: cells for name, cells in further.items() if cells}
    return op | ({"notes": entry.notes} if entry.notes else {})


def _values(marks: Mapping[Column, Reading], axes: Axes) -> dict[str, list[str]]:
    lists = {axis: [own for own in values if (axis, own) in marks] for axis, values in axes.labels.items()}
    return {axis: values for axis, values in lists.items() if values}


def _selectors(entry: Entry, mark: str, axes: Axes) -> Any:
    chosen = _values({column: own for column, own in entry.marks.items() if own.mark == mark}, axes)
    selectors = [{axis: values if len(values) > 1 else values[0]} for axis, values in chosen.items()]
    return selectors[0] if len(selectors) == 1 else selectors
