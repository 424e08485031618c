"""Which columns of marks make up which axis.

In this order: what the user says; what the table says (`dtype: fp16`, or a row of groups above the header);
what the heading looks like. The columns left over form an axis of their own where the marks allow it, and
otherwise join their neighbours.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.importing.columns import Table
from ck_matrix.importing.symbols import Reading, Symbols, slug
from ck_matrix.load.axes import RESERVED
from ck_matrix.model.page import Column
from ck_matrix.render.inline import to_text

__all__ = ["Axes", "is_product"]

_LOOKS = {
    "dtype": r"(pk_|mx|nv)?(b?fp?|tf|u?int|[iu]|b?float|complex)(1|2|4|6|8|16|32|64|128)([_ -]?[a-z]\w*)?"
    r"|e\dm\d\w*|half|single|double|float|bool",
    "layout": r"[rc]{2,4}|[nt]{2}|g?n[cdhwg]{2,5}",
    "gfx": r"gfx[ _-]?\d[\w-]*|9[0-5][0-9a-c]|1[0-3][0-5][0-3]",
    "arch": r"sm_?\d{2,3}[a-z]?",
}
_DEVICES = ("gfx", "arch", "gpu", "device")
_STATED = re.compile(r"([^\W\d]\w*)(?:: | ?= ?)(.+)")
_FALLBACK = "column"


def is_product(readings: Iterable[tuple[str, Reading]]) -> bool:
    """Whether cells can give a row these marks, by axis: each axis must reach the row's best mark."""
    best: dict[str, int] = {}
    for axis, reading in readings:
        if reading.mark:
            best[axis] = min(best.get(axis, reading.rank), reading.rank)
    return len(set(best.values())) <= 1


@dataclass(slots=True)
class Axes:
    """The axes of all the tables of a page."""

    file: str
    symbols: Symbols
    given: Mapping[str, Sequence[str]]
    """Headings by axis; `FIRST..LAST` is a run of columns."""
    known: Mapping[str, Column]
    """By heading in lower case: where another matrix has that column."""
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """By axis and value."""
    _used: set[str] = field(default_factory=set)
    _headings: set[str] = field(default_factory=set)

    @property
    def device(self) -> str | None:
        return next((name for name in _DEVICES if name in self.labels), None)

    def place(self, table: Table, title: str) -> dict[int, Column]:
        """The axis and value of each of the table's columns of marks. `title` is the heading above it."""
        location = Location(self.file, table.grid.header.line)
        labels = {at: table.heading(at) for at in table.marks}
        self._headings.update(labels.values())
        axes = self._stated(table, labels)
        axes |= self._chosen(labels)
        for at, label in labels.items():
            if not label:
                raise InputError(f"column {at + 1} holds marks and has no heading", location)
            if at not in axes and (axis := self._recognised(label)):
                axes[at] = axis
        self._place_the_rest(table, labels, axes, title)
        columns: dict[Column, int] = {}
        for at, label in labels.items():
            axis, value = axes[at], self._value(axes[at], label)
            if (axis, value) in columns:
                raise InputError(
                    f"columns {columns[axis, value] + 1} and {at + 1} are both {label!r}", location
                )
            columns[axis, value] = at
            self.labels.setdefault(axis, {}).setdefault(value, label)
        return {at: column for column, at in columns.items()}

    def check_given(self) -> None:
        for axis, words in self.given.items():
            if axis in RESERVED or not axis.isidentifier():
                raise InputError(f"{axis!r} cannot be the name of an axis")
            for word in words:
                if word not in self._used:
                    raise InputError(f"for the axis {axis}: {unknown('column', word, self._headings)}")

    def _stated(self, table: Table, labels: dict[int, str]) -> dict[int, str]:
        matches = {at: match for at, label in labels.items() if (match := _STATED.fullmatch(label))}
        if len(matches) == len(labels):
            labels.update({at: match[2] for at, match in matches.items()})
            return {at: _axis_name(match[1]) for at, match in matches.items()}
        groups = table.grid.groups
        if not groups or not groups[table.marks[0]]:
            return {}
        texts = [to_text(groups[at]) for at in labels]
        names: Iterable[str] = itertools.accumulate(texts, lambda last, own: own or last)
        return {at: _axis_name(name) for at, name in zip(labels, names, strict=True)}

    def _chosen(self, labels: Mapping[int, str]) -> dict[int, str]:
        places = {label.casefold(): at for at, label in labels.items()}
        chosen = {}
        for axis, words in self.given.items():
            for word in words:
                ends = [word] if word.strip().casefold() in places else word.split("..", 1)
                found = [places[key] for end in ends if (key := end.strip().casefold()) in places]
                if len(found) == len(ends):
                    self._used.add(word)
                    chosen.update({at: axis for at in labels if min(found) <= at <= max(found)})
        return chosen

    def _recognised(self, label: str) -> str | None:
        if known := self.known.get(label.lower()):
            return known[0]
        return next((axis for axis, look in _LOOKS.items() if re.fullmatch(look, label, re.I)), None)

    def _place_the_rest(
        self, table: Table, labels: Mapping[int, str], axes: dict[int, str], title: str
    ) -> None:
        runs = [(placed, list(run)) for placed, run in itertools.groupby(labels, axes.__contains__)]
        for index, (placed, run) in enumerate(runs):
            if placed:
                continue
            before = [axes[runs[index - 1][1][-1]]] if index else []
            after = [axes[runs[index + 1][1][0]]] if index + 1 < len(runs) else []
            is_inside = before == after != []
            if before + after and (is_inside or not self._stands_alone(table, run)):
                name = (before + after)[0]
            else:
                name = self._new_name([labels[at] for at in run], title, set(axes.values()))
            axes.update(dict.fromkeys(run, name))

    def _stands_alone(self, table: Table, run: Sequence[int]) -> bool:
        inside = set(run)
        return (len(run) > 1 or bool(self.given)) and all(
            is_product((str(at in inside), own) for at in table.marks if (own := self.symbols.read(row[at])))
            for row in table.grid.rows
        )

    def _new_name(self, labels: Sequence[str], title: str, taken: set[str]) -> str:
        for axis, values in self.labels.items():
            if axis not in taken and 2 * len(set(labels) & set(values)) > len(labels):
                return axis
        crossed = re.search(r" (?:x|×|by|per|vs\.?) ([\w ]+)$", title, re.I)
        name = _axis_name(crossed[1]) if crossed else _FALLBACK
        names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        return next(own for own in names if own not in {*taken, *self.labels, *self.given})

    def _value(self, axis: str, label: str) -> str:
        known = self.known.get(label.lower())
        if known and known[0] == axis:
            return known[1]
        if axis not in _LOOKS or not re.fullmatch(_LOOKS[axis], label, re.I):
            return label
        return re.sub(r"^(gfx[ _-]?)?", "gfx", label.lower()) if axis == "gfx" else label.lower()


def _axis_name(text: str) -> str:
    name = text if text.isidentifier() and text.islower() else slug(text)
    return name if name.isidentifier() and name not in RESERVED else f"{_FALLBACK}_{name}".rstrip("_")
