"""Hold the matrix's claims against each engine's directory, default lists and GPU filter, and the weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.ck.checkout import OPS
from ck_matrix.ck.drift.cmake import CheckoutEngine
from ck_matrix.ck.drift.report import DriftFinding, DriftKind
from ck_matrix.ck.engine import Engine
from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_json
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import Standing, standings

__all__ = ["compare_engines", "compare_weights"]

_LIST_AXES = {"dtype": ("DATATYPE", "--datatype"), "layout": ("LAYOUT", "--layout")}
"""For each axis that CMake holds in a list, the ending of its variable and its builder flag."""
_WEIGHTS_FILE = "tile_engine/sampling/op_weights.json"


def compare_engines(
    matrix: Matrix,
    declared: Mapping[str, Engine],
    actual: Mapping[str, CheckoutEngine],
    gpu_families: Mapping[str, Sequence[str]],
) -> Iterator[DriftFinding]:
    """`gpu_families` gives the GPUs that a name such as gfx12-generic stands for."""
    claimed: dict[str, dict[Cell, Standing]] = {}
    for standing in standings(matrix):
        if standing.supported:
            claimed.setdefault(standing.cell.op, {})[standing.cell] = standing

    for op in dict.fromkeys([*matrix.ops, *actual]):
        if op in claimed and op in actual:
            comparison = _OpComparison(matrix, op, claimed[op], declared.get(op), actual[op], gpu_families)
            yield from comparison.findings()
        elif op in claimed:
            reason = "the checkout's CMake adds no such engine"
            yield DriftFinding(
                "not-buildable", op, "engine", (), reason, Location(f"{OPS.parent}/CMakeLists.txt")
            )
        elif op in actual:
            reason = (
                "the matrix supports none of its cells" if op in matrix.ops else "the matrix has no such op"
            )
            directory = f"{actual[op].directory}/"
            yield DriftFinding("not-claimed", op, "engine", (directory,), reason, actual[op].location)


@dataclass(frozen=True, slots=True)
class _OpComparison:
    """One op that the matrix supports and the checkout has."""

    matrix: Matrix
    op: str
    cells: Mapping[Cell, Standing]
    """The supported ones."""
    declared: Engine | None
    actual: CheckoutEngine
    gpu_families: Mapping[str, Sequence[str]]

    def findings(self) -> Iterator[DriftFinding]:
        yield from self._compare_directory()
        for axis in _LIST_AXES:
            yield from self._compare_list(axis)
        yield from self._compare_gpus()
        yield from self._compare_combinations()
        yield from self._compare_notes()

    def _compare_directory(self) -> Iterator[DriftFinding]:
        directory = [f"{self.actual.directory}/"]
        shown = self.matrix.ops[self.op].details.get("engine")
        if shown is None or Path(shown) != Path(self.actual.directory):
            yield from self._report("differs", "engine", directory, f"the table shows {shown or 'no engine'}")
        if self.declared is None or self.declared.directory != self.actual.directory:
            stated = f"{self.declared.directory}/" if self.declared else "no entry"
            yield from self._report("differs", "engine", directory, f"the back end's settings have {stated}")

    def _compare_list(self, axis: str) -> Iterator[DriftFinding]:
        """A value can be built if the builder takes it, and if it is a default or a note asks for it."""
        ending, flag = _LIST_AXES[axis]
        variable = self.actual.variable(ending)
        if variable is None:
            return
        cmake_list, defaults, claimed = (
            self.actual.variables[variable],
            self._defaults(axis),
            self._claimed(axis),
        )
        accepted = self._as_matrix_values(axis, self.actual.builder_choices.get(flag, ()))

        # A builder that lists no `choices` may take anything.
        rejected = [value for value in claimed if accepted and value not in accepted]
        not_asked_for = []
        for cell, standing in self.cells.items():
            needed = standing.options.get(variable)
            built = defaults if needed is None else self._as_matrix_values(axis, needed.split(";"))
            if (value := cell.get(axis)) and value not in (*built, *rejected):
                not_asked_for.append(value)
        unclaimed = [value for value in defaults if value not in claimed]
        on_request = [value for value in accepted if value not in (*defaults, *claimed)]

        by_default = f"{variable} is {';'.join(cmake_list.values) or 'empty'} by default"
        builder_takes = f"the builder takes {', '.join(accepted)}"
        no_note = f"{by_default}, and no note adds to it"
        yield from self._report("not-buildable", axis, rejected, builder_takes)
        yield from self._report("not-buildable", axis, not_asked_for, no_note, cmake_list.location)
        yield from self._report("not-claimed", axis, unclaimed, by_default, cmake_list.location)
        yield from self._report("on-request", axis, on_request, builder_takes)

    def _compare_gpus(self) -> Iterator[DriftFinding]:
        gpus, claimed = self.actual.gpus, self._claimed("gfx")
        barred = [gfx for gfx in claimed if not gpus.allows(gfx)]
        reason = str(gpus)
        # A listed family looks as if it let its GPUs in, which deserves a word.
        if any(set(barred) & set(self.gpu_families.get(name, ())) for name in gpus.listed):
            reason += ", and CMake compares whole names"
        yield from self._report("not-buildable", "gfx", barred, reason, gpus.location)

        known = self.matrix.axes["gfx"].values if "gfx" in self.matrix.axes else ()
        # A family counts as claimed when one of its GPUs is.
        unclaimed = []
        for gfx in filter(gpus.allows, (*known, *gpus.named_gpus())):
            if {gfx, *self.gpu_families.get(gfx, ())}.isdisjoint(claimed):
                unclaimed.append(gfx)
        yield from self._report("not-claimed", "gfx", unclaimed, str(gpus), gpus.location)

    def _compare_combinations(self) -> Iterator[DriftFinding]:
        """CMake builds every combination of its lists, while a note may take out single cells."""
        # Only values that both sides have count here. The others are reported by their axis.
        shared = {}
        for axis in self.matrix.ops[self.op].values:
            values = self._claimed(axis)
            if axis == "gfx":
                values = list(filter(self.actual.gpus.allows, values))
            elif axis in _LIST_AXES and (defaults := self._defaults(axis)):
                values = [value for value in values if value in defaults]
            shared[axis] = values

        missing = []
        for combination in itertools.product(*shared.values()):
            if Cell.of(self.op, dict(zip(shared, combination, strict=True))) not in self.cells:
                missing.append(" ".join(combination))
        yield from self._report("not-claimed", "cells", missing, "a default build has them")

    def _compare_notes(self) -> Iterator[DriftFinding]:
        """A note is out of date if it asks for a default, or for a variable that the engine has dropped."""
        prefix = (self.actual.variable("DATATYPE") or "").removesuffix("DATATYPE")
        notes = {}
        for standing in self.cells.values():
            for note in standing.needs:
                notes[note.name] = note
        for note in notes.values():
            for name, value in note.needs.items():
                default = self.actual.variables.get(name)
                if default and set(value.split(";")) <= set(default.values):
                    reason = f"it asks for {name}={value}, which the default already covers"
                    yield from self._report("differs", "note", [note.name], reason, default.location)
                elif default is None and prefix and name.startswith(prefix):
                    reason = f"it asks for {name}, which the engine does not declare"
                    yield from self._report("differs", "note", [note.name], reason)

    def _report(
        self,
        kind: DriftKind,
        subject: str,
        values: Sequence[str],
        reason: str,
        location: Location | None = None,
    ) -> Iterator[DriftFinding]:
        """One finding about all of `values`, or none if there are none."""
        if values:
            distinct = tuple(dict.fromkeys(values))
            yield DriftFinding(kind, self.op, subject, distinct, reason, location or self.actual.location)

    def _claimed(self, axis: str) -> list[str]:
        values = [cell.get(axis) for cell in self.cells]
        return list(dict.fromkeys(filter(None, values)))

    def _defaults(self, axis: str) -> list[str]:
        variable = self.actual.variable(_LIST_AXES[axis][0])
        return self._as_matrix_values(axis, self.actual.variables[variable].values if variable else ())

    def _as_matrix_values(self, axis: str, values: Sequence[str]) -> list[str]:
        """CK spells some layouts with a fourth letter."""
        suffix = self.declared.layout_suffix if self.declared and axis == "layout" else ""
        return [value.removesuffix(suffix) for value in values]


def compare_weights(matrix: Matrix, checkout: Path) -> Iterator[DriftFinding]:
    """Weights are compared as they are written, since that is how the table shows them."""
    declared = {op: float(weight.value) for op, weight in matrix.weights.items()}
    has_file = (checkout / _WEIGHTS_FILE).is_file()
    actual = _read_weights(matrix, checkout / _WEIGHTS_FILE) if has_file else {}
    sums = f"they sum to {math.fsum(declared.values()):g} and {math.fsum(actual.values()):g}"
    for op in dict.fromkeys([*declared, *actual]):
        kind: DriftKind = "differs"
        if op not in declared:
            kind, reason = "not-claimed", f"the checkout has {actual[op]:g}, the matrix none"
        elif op not in actual:
            reason = (
                f"the matrix has {declared[op]:g}, the checkout {'none' if has_file else 'no weights file'}"
            )
        elif not math.isclose(declared[op], actual[op]):
            reason = f"the matrix has {declared[op]:g}, the checkout {actual[op]:g}; over all ops {sums}"
        else:
            continue
        yield DriftFinding(kind, op, "weight", (), reason, Location(_WEIGHTS_FILE))


def _read_weights(matrix: Matrix, path: Path) -> dict[str, float]:
    """By the matrix's name for each op, where it has one."""
    weights = {}
    try:
        for name, weight in read_json(path)["weights"].items():
            weights[matrix.op_names.find(name) if name in matrix.op_names else name] = float(weight)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError('expected {"weights": {OP: NUMBER, ...}}', Location(str(path))) from None
    return weights
