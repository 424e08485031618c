"""Derive ops, axes and spaces from a suite's saved cases, so that no value has to be copied into YAML.

What is derived goes into the same sections as what people write, before those are read. People add to it by
declaring an op, an axis or a space of that name: labels, notes, rules and time limits all work as usual.
"""

from __future__ import annotations

import itertools
import math
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ck_matrix.errors import InputError, Location
from ck_matrix.files import Tree
from ck_matrix.load.cases import cases_file, read_cases
from ck_matrix.load.document import Map, Seq, Text, items_of
from ck_matrix.load.params import in_order
from ck_matrix.load.validate import Faults
from ck_matrix.model.cases import ABSENT, PYTEST_CONFIG_FILES, Case
from ck_matrix.model.spaces import CaseTable, Param
from ck_matrix.model.targets import Scalar, spell

__all__ = ["DerivedSpace", "add_suites", "op_of", "suite_axes"]

UNSPECIFIED = "unspecified"
"""The value on an axis of a case that has no such parameter, where other cases of its op do."""

_MOST_CELLS_OF_AN_OP = 10_000


@dataclass(frozen=True, slots=True)
class DerivedSpace:
    params: Mapping[str, Param]
    cases: CaseTable
    sources: tuple[str, ...]


def suite_axes(documents: Iterable[Map]) -> list[Text]:
    """The names of the axes that suites add. The documents have not been validated yet."""
    names = []
    for document in documents:
        backends = document.get("backends")
        for entry in backends.values() if isinstance(backends, Map) else ():
            if isinstance(entry, Map) and isinstance(entry.get("suite"), Map):
                names += [name for name in items_of(entry["suite"].get("axes")) if isinstance(name, Text)]
    return names


def op_of(case: Case, grouping: str) -> str:
    """A case that has no class or no mark goes by its file."""
    file, *classes, function = case.test.split("::")
    if grouping == "function":
        return function.removeprefix("test_") or function
    if grouping == "class" and classes:
        return classes[0]
    if grouping == "mark" and case.marks:
        # Beside `add` there may be `slow`. The op is the mark that the function is named after.
        return max(case.marks, key=lambda mark: len(mark) if mark in function else 0)
    stem = posixpath.basename(file).removesuffix(".py")
    return stem.removeprefix("test_").removesuffix("_test") or stem


def add_suites(sections: Map, files: Tree, faults: Faults) -> dict[str, DerivedSpace]:
    """Complete `sections`, and return what else the derived spaces need, by their names."""
    derived: dict[str, DerivedSpace] = {}
    for backend, entry in sections.section("backends").items():
        if "suite" in entry:
            suite = _Suite(sections, files, backend, entry.section("suite"))
            faults.size_limit.spend(sum(1 + len(case.params) for case in suite.cases), suite.location)
            derived |= suite.add()
    return derived


class _Suite:
    def __init__(self, sections: Map, files: Tree, backend: Text, settings: Map) -> None:
        self.sections, self.files, self.backend, self.settings = sections, files, backend, settings
        self.cases = read_cases(files, backend)
        self.location = Location(files.label(cases_file(backend)))
        self.axes: list[Text] = items_of(settings.get("axes"))
        for title in ("axes", "ops", "spaces"):
            sections.setdefault(title, Map())
        self.reserved = {"op", "test", "true", "false", *sections["axes"]}

    def add(self) -> dict[str, DerivedSpace]:
        by_op: defaultdict[str, list[Case]] = defaultdict(list)
        ops_of_tests: dict[str, str] = {}
        for case in self.cases:
            if case.test not in ops_of_tests:
                ops_of_tests[case.test] = op_of(case, self.settings.text("ops", "file"))
            by_op[ops_of_tests[case.test]].append(case)

        # A space that people wrote for one of these ops becomes the base of the derived one.
        bases: dict[str, str] = {}
        only_backend = self.backend if len(self.sections["backends"]) == 1 else ""
        for name, entry in self.sections["spaces"].items():
            if entry.text("backend", only_backend) == self.backend:
                ops = items_of(entry.get("ops"))
                bases |= {op: name for op in ops if op in by_op}
                entry["ops"] = self._list(op for op in ops if op not in by_op)

        derived = {}
        for op, cases in sorted(by_op.items()):
            axes = [axis for axis in self.axes if any(axis in case.params for case in cases)]
            name = self._text(f"{self.backend}/{op}")
            space = self._map(backend=self.backend, ops=self._text(op))
            space["sources"] = items_of(self.settings.get("sources"))
            if op in bases:
                space["extends"] = bases[op]
            self.sections["spaces"][name] = space
            derived[str(name)] = self._space(cases, axes)
            self._add_op(op, axes, list(derived[name].cases.by_cell))
        return derived

    def _add_op(self, op: str, axes: Sequence[Text], cells: Sequence[tuple[str, ...]]) -> None:
        entry = self.sections["ops"].setdefault(self._text(op), self._map())
        lists = [sorted({cell[place] for cell in cells}) for place in range(len(axes))]
        for axis, values in zip(axes, lists, strict=True):
            self._add_values(axis, values)
            entry.setdefault(axis, self._list(values))
        for name, axis in self.sections["axes"].items():
            if axis.flag("device"):
                entry.setdefault(name, self._list(axis.get("values") or ()))
        # An op's cells are a product. A combination that no case has is not tested, and so not claimed.
        if math.prod(map(len, lists)) > _MOST_CELLS_OF_AN_OP:
            raise InputError(
                f"with these axes, {op} has over {_MOST_CELLS_OF_AN_OP:,} cells", axes[0].location
            )
        untested = items_of(entry.get("unsupported"))
        for cell in sorted(set(itertools.product(*lists)).difference(cells)):
            untested.append(self._map(**dict(zip(axes, map(self._text, cell), strict=True))))
        if untested:
            entry["unsupported"] = untested

    def _add_values(self, axis: Text, values: Iterable[str]) -> None:
        entry = self.sections["axes"].setdefault(axis, self._map())
        known = entry.get("values") or self._map()
        if not isinstance(known, Map):
            known = self._map(**{value: self._map() for value in known})
        for value in values:
            known.setdefault(self._text(value), self._map())
        entry["values"] = known

    def _space(self, cases: Sequence[Case], axes: Sequence[str]) -> DerivedSpace:
        """The parameters are `test`, and those of any of the op's functions."""
        short_names = _short_names({case.test for case in cases})
        columns: dict[str, list[Scalar]] = {"test": [short_names[case.test] for case in cases]}
        for name in {name for case in cases for name in case.params}.difference(axes):
            column = [case.params.get(name, ABSENT) for case in cases]
            columns[f"{name}_" if name in self.reserved else name] = _told_apart(column)
        names = sorted(columns)
        params = {name: Param(in_order(columns[name]), ABSENT) for name in names}
        by_cell: defaultdict[tuple[str, ...], dict[tuple[Scalar, ...], Case]] = defaultdict(dict)
        for case, point in zip(cases, zip(*map(columns.get, names), strict=True), strict=True):
            cell = tuple(spell(case.params.get(axis, UNSPECIFIED)) for axis in axes)
            by_cell[cell][point] = case
        return DerivedSpace(params, CaseTable(tuple(map(str, axes)), dict(by_cell)), self._sources(cases))

    def _sources(self, cases: Sequence[Case]) -> tuple[str, ...]:
        """The test files, and what pytest reads on its way to them. One that is gone makes the list stale."""
        names: set[str] = set()
        for file in {case.file for case in cases if case.file.endswith(".py")}:
            names.update([file, *PYTEST_CONFIG_FILES])
            folders = file.split("/")[:-1]
            for depth in range(len(folders) + 1):
                names.update("/".join([*folders[:depth], name]) for name in ("conftest.py", "__init__.py"))
        return tuple(
            sorted(name for name in names if not name.startswith(("/", "../")) and self.files.has(name))
        )

    def _text(self, text: str) -> Text:
        node = Text(text)
        node.location = getattr(text, "location", self.location)
        return node

    def _list(self, texts: Iterable[str]) -> Seq:
        node = Seq(map(self._text, texts))
        node.location = self.location
        return node

    def _map(self, /, **entries: Any) -> Map:
        node = Map({self._text(key): value for key, value in entries.items()})
        node.location = self.location
        return node


def _short_names(tests: set[str]) -> dict[str, str]:
    """`CLASS.FUNCTION`, so that a test that moves keeps its history; with the file where two clash."""
    by_name = defaultdict(list)
    for test in tests:
        by_name[test.partition("::")[2].replace("::", ".")].append(test)
    names = {}
    for name, namesakes in by_name.items():
        for test in namesakes:
            names[test] = name if len(namesakes) == 1 else test.replace("::", ".")
    return names


def _told_apart(column: list[Scalar]) -> list[Scalar]:
    """Python takes 1, 1.0 and True for one value, and an id takes 1 and "1" for one.

    Text is right for both.
    """
    typed = {(type(value), value) for value in column}
    is_clear = len(typed) == len(set(column)) == len({spell(value) for _, value in typed})
    return column if is_clear else list(map(spell, column))
