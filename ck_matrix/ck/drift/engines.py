"""The matrix's claims against each engine's directory, default dtypes and layouts, and GPU filter."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.ck.checkout import OPS
from ck_matrix.ck.drift.cmake import Found
from ck_matrix.ck.drift.findings import DriftFinding, DriftKind
from ck_matrix.ck.engine import Engine
from ck_matrix.errors import Location
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import Standing, standings

__all__ = ["compare_engines"]

_LISTS = {"dtype": ("DATATYPE", "--datatype"), "layout": ("LAYOUT", "--layout")}
"""For each axis, the ending of its CMake variable and its builder flag."""


def compare_engines(
    matrix: Matrix,
    ours: Mapping[str, Engine],
    theirs: Mapping[str, Found],
    generic: Mapping[str, Sequence[str]],
) -> Iterator[DriftFinding]:
    """`generic` gives the GPUs that a family name such as gfx12-generic stands for."""
    claimed: dict[str, dict[Cell, Standing]] = {}
    for standing in standings(matrix):
        if standing.supported:
            claimed.setdefault(standing.cell.op, {})[standing.cell] = standing
    for op in dict.fromkeys([*matrix.ops, *theirs]):
        if op in claimed and op in theirs:
            yield from _Comparison(matrix, op, claimed[op], ours.get(op), theirs[op], generic).findings()
        elif op in claimed:
            where = Location(f"{OPS.parent}/CMakeLists.txt")
            yield DriftFinding(
                "not-buildable", op, "engine", (), "the checkout's CMake adds no such engine", where
            )
        elif op in theirs:
            reason = (
                "the matrix supports none of its cells" if op in matrix.ops else "the matrix has no such op"
            )
            yield DriftFinding(
                "not-claimed", op, "engine", (f"{theirs[op].directory}/",), reason, theirs[op].location
            )


@dataclass(frozen=True, slots=True)
class _Comparison:
    matrix: Matrix
    op: str
    cells: Mapping[Cell, Standing]
    engine: Engine | None
    found: Found
    generic: Mapping[str, Sequence[str]]

    def findings(self) -> Iterator[DriftFinding]:
        yield from self._directory()
        for axis in _LISTS:
            yield from self._list(axis)
        yield from self._gpus()
        yield from self._combinations()
        yield from self._notes()

    def _finding(
        self,
        kind: DriftKind,
        subject: str,
        values: Sequence[str],
        reason: str,
        location: Location | None = None,
    ) -> Iterator[DriftFinding]:
        if values:
            once = tuple(dict.fromkeys(values))
            yield DriftFinding(kind, self.op, subject, once, reason, location or self.found.location)

    def _claimed(self, axis: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (cell.get(axis) for cell in self.cells))))

    def _in_our_words(self, axis: str, values: Sequence[str]) -> list[str]:
        suffix = self.engine.layout_suffix if self.engine and axis == "layout" else ""
        return [value.removesuffix(suffix) for value in values]

    def _defaults(self, axis: str) -> list[str] | None:
        variable = self.found.variable(_LISTS[axis][0])
        return self._in_our_words(axis, self.found.variables[variable].values) if variable else None

    def _directory(self) -> Iterator[DriftFinding]:
        real = [f"{self.found.directory}/"]
        shown = self.matrix.ops[self.op].details.get("engine")
        if shown is None or Path(shown) != Path(self.found.directory):
            yield from self._finding("differs", "engine", real, f"the table shows {shown or 'no engine'}")
        if self.engine is None or self.engine.directory != self.found.directory:
            stated = f"{self.engine.directory}/" if self.engine else "no entry"
            yield from self._finding("differs", "engine", real, f"the back end's settings have {stated}")

    def _list(self, axis: str) -> Iterator[DriftFinding]:
        ending, flag = _LISTS[axis]
        variable, defaults = self.found.variable(ending), self._defaults(axis)
        if variable is None or defaults is None:
            return
        setting, claimed = self.found.variables[variable], self._claimed(axis)
        accepted = self._in_our_words(axis, self.found.accepted.get(flag, ()))
        rejected = [value for value in claimed if accepted and value not in accepted]
        unasked = []
        for cell, standing in self.cells.items():
            needed = standing.options.get(variable)
            built = defaults if needed is None else self._in_our_words(axis, needed.split(";"))
            if (value := cell.get(axis)) and value not in (*built, *rejected):
                unasked.append(value)
        default = f"{variable} is {';'.join(setting.values) or 'empty'} by default"
        takes = f"the builder takes {', '.join(accepted)}"
        unclaimed = [value for value in defaults if value not in claimed]
        further = [value for value in accepted if value not in (*defaults, *claimed)]
        yield from self._finding("not-buildable", axis, rejected, takes)
        yield from self._finding(
            "not-buildable", axis, unasked, f"{default}, and no note adds to it", setting.location
        )
        yield from self._finding("not-claimed", axis, unclaimed, default, setting.location)
        yield from self._finding("on-request", axis, further, takes)

    def _gpus(self) -> Iterator[DriftFinding]:
        gpus, claimed = self.found.gpus, self._claimed("gfx")
        listed = gpus.values if gpus and not self.found.gpus_are_patterns else ()
        verb = "lists" if listed else "matches"
        reason = f"the GPU filter {verb} {', '.join(gpus.values)}" if gpus else "no GPU filter was found"
        location = gpus.location if gpus else None
        barred = [gfx for gfx in claimed if not self.found.allows(gfx)]
        by_family = any(gfx in self.generic.get(name, ()) for name in listed for gfx in barred)
        hint = ", and CMake compares whole names" if by_family else ""
        yield from self._finding("not-buildable", "gfx", barred, reason + hint, location)
        known = self.matrix.axes["gfx"].values if "gfx" in self.matrix.axes else ()
        allowed = [gfx for gfx in (*known, *listed) if self.found.allows(gfx)]
        unclaimed = [gfx for gfx in allowed if {gfx, *self.generic.get(gfx, ())}.isdisjoint(claimed)]
        yield from self._finding("not-claimed", "gfx", unclaimed, reason, location)

    def _combinations(self) -> Iterator[DriftFinding]:
        """CMake builds every combination of its lists, while a note may take out single cells."""
        built = {"gfx": list(filter(self.found.allows, self._claimed("gfx")))}
        built |= {axis: self._defaults(axis) or self._claimed(axis) for axis in _LISTS}
        shared = {
            axis: [value for value in self._claimed(axis) if value in built.get(axis, [value])]
            for axis in self.matrix.ops[self.op].values
        }
        product = (dict(zip(shared, values, strict=True)) for values in itertools.product(*shared.values()))
        missing = [" ".join(one.values()) for one in product if Cell.of(self.op, one) not in self.cells]
        yield from self._finding("not-claimed", "cells", missing, "a default build has them")

    def _notes(self) -> Iterator[DriftFinding]:
        prefix = (self.found.variable("DATATYPE") or "").removesuffix("DATATYPE")
        notes = {note.name: note for standing in self.cells.values() for note in standing.needs}
        for note in notes.values():
            for name, value in note.needs.items():
                setting = self.found.variables.get(name)
                if setting and set(value.split(";")) <= set(setting.values):
                    reason = f"it asks for {name}={value}, which the default already covers"
                    yield from self._finding("differs", "note", [note.name], reason, setting.location)
                elif setting is None and prefix and name.startswith(prefix):
                    reason = f"it asks for {name}, which the engine does not declare"
                    yield from self._finding("differs", "note", [note.name], reason)
