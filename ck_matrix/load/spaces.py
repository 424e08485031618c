"""Read back ends and their spaces."""

from __future__ import annotations

import dataclasses
import math
import posixpath
import re
from collections.abc import Mapping

from ck_matrix.errors import Fault, InputError, unknown
from ck_matrix.expressions import constant
from ck_matrix.files import Tree
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map, Text, frozen, plain
from ck_matrix.load.formulas import Scope, read_formula, read_formulas
from ck_matrix.load.inherit import flatten, overlay
from ck_matrix.load.limits import MAX_BACKENDS, TooLargeError
from ck_matrix.load.params import MAX_VALUES, read_param, read_values
from ck_matrix.model.axes import any_op
from ck_matrix.model.matrix import Op
from ck_matrix.model.spaces import BackendEntry, Formula, KnownFailure, Param, ProblemSpec, Rule, Space
from ck_matrix.model.targets import Expectation

__all__ = ["SpaceReader", "read_backends"]

_TIMEOUTS = {"build_timeout": 600.0, "run_timeout": 120.0}


def read_backends(section: Map, words: Vocabulary) -> dict[str, BackendEntry]:
    if len(section) > MAX_BACKENDS:
        raise TooLargeError(
            f"past the limit of {MAX_BACKENDS} back ends", list(section)[MAX_BACKENDS].location
        )
    for second in [entry for entry in section.values() if entry.flag("default")][1:]:
        words.faults.add("only one back end can be the default", second["default"].location)
    return {
        str(name): BackendEntry(
            name=str(name),
            driver=entry.text("driver", name),
            is_default=entry.flag("default"),
            attributes=words.overrides(entry.section("attributes")),
            settings=plain(entry.section("settings")),
            location=name.location,
        )
        for name, entry in section.items()
    }


class SpaceReader:
    def __init__(
        self,
        sections: Map,
        files: Tree,
        words: Vocabulary,
        ops: Mapping[str, Op],
        backends: Mapping[str, BackendEntry],
        rules: Mapping[str, Rule],
        known_failures: Mapping[str, KnownFailure],
    ) -> None:
        self.sections, self.files, self.words, self.faults = sections, files, words, words.faults
        self.ops, self.backends, self.rules, self.known_failures = ops, backends, rules, known_failures
        self.tables = {
            str(name): constant(frozen(table)) for name, table in sections.section("tables").items()
        }
        self.definitions = read_formulas(sections.section("define"), self.faults)
        self.misfits: dict[str, Fault] = {}
        """For a known failure, why its condition has no meaning in some space."""
        self.attributes = {
            name: {key for value in axis.values.values() for key in value.attributes}
            for name, axis in words.axes.items()
        }
        for overrides in [owner.attributes for owner in ops.values()] + [
            b.attributes for b in backends.values()
        ]:
            for axis, by_value in overrides.items():
                self.attributes[axis].update(*by_value.values())

    def read(self) -> dict[tuple[str, str], Space]:
        for name in [*self.sections.section("tables"), *self.sections.section("define")]:
            self._check_name(name)
        spaces: dict[tuple[str, str], Space] = {}
        for name in self.sections.section("spaces"):
            with self.faults.catching():
                entry = flatten(self.sections["spaces"], name, self.faults)
                if not (ops := self.words.find_all(entry["ops"], self.words.ops.find)):
                    continue
                space = self._space(name, entry, ops)
                for op in ops:
                    if (first := spaces.setdefault((space.backend, op), space)) is not space:
                        message = (
                            f"{op} already has the {space.backend} space {first.name} ({first.location})"
                        )
                        self.faults.add(message, entry["ops"].location)
        fitting = {name for space in spaces.values() for name in space.known_failures}
        self.faults.extend(fault for name, fault in self.misfits.items() if name not in fitting)
        return spaces

    def _check_name(self, name: Text) -> None:
        if name in self.words.axes or name in ("op", "true", "false"):
            self.faults.add(f"the name {name!r} is taken; choose another", name.location)
        elif not name.isidentifier():
            self.faults.add(f"the name {name!r} must be letters, digits and _", name.location)

    def _space(self, name: Text, entry: Map, ops: tuple[str, ...]) -> Space:
        backend = self._backend(name, entry)
        params = {}
        for key, node in sorted(entry["params"].items()):
            self._check_name(key)
            params[str(key)] = Param((0,))
            with self.faults.catching():
                params[str(key)] = read_param(node)
            self.faults.allowance.spend(len(params[key].values), key.location)
        # Each cell gets its own view of the rules and parameters, and each space its own of what is global.
        for_cells = sum(self.ops[op].cell_count for op in ops) * (1 + len(params) + len(entry["rules"]))
        shared = (self.definitions, self.known_failures, self.backends[backend].settings)
        self.faults.allowance.spend(for_cells + sum(map(len, shared)), name.location)
        definitions = self.definitions | read_formulas(entry["define"], self.faults)
        scope = Scope(str(name), set(params), self.attributes, self.tables, definitions)
        rules = []
        for rule in entry["rules"]:
            with self.faults.catching():
                if rule not in self.rules:
                    raise InputError(unknown("rule", rule, self.rules), rule.location)
                rules.append(scope.link_rule(self.rules[rule]))
        stated = self.sections["backends"][backend] | entry
        timeouts = _TIMEOUTS | {key: float(stated[key].number) for key in _TIMEOUTS if key in stated}
        return Space(
            name=str(name),
            backend=backend,
            params=params,
            rules=tuple(rules),
            terms=scope.terms,
            derive=self._formulas(entry["derive"], scope),
            problems=tuple(self._problem(problem, scope) for problem in entry.get("problems", ())),
            expectations=tuple(self._expectation(key, own, scope) for key, own in entry["expect"].items()),
            known_failures=self._known_failures(backend, ops, scope),
            sources=tuple(map(self._source, entry["sources"])),
            settings=overlay(self.backends[backend].settings, plain(entry["settings"])),
            build_timeout=timeouts["build_timeout"],
            run_timeout=timeouts["run_timeout"],
            location=name.location,
        )

    def _backend(self, name: Text, entry: Map) -> str:
        if "backend" in entry:
            if entry["backend"] not in self.backends:
                raise InputError(
                    unknown("back end", entry["backend"], self.backends), entry["backend"].location
                )
            return entry.text("backend")
        defaults = [own for own, backend in self.backends.items() if backend.is_default] or list(
            self.backends
        )
        if len(defaults) != 1:
            raise InputError("the key 'backend' is missing, and there is no default back end", name.location)
        return defaults[0]

    def _formula(self, text: Text, scope: Scope) -> Formula:
        formula = read_formula(text, self.faults)
        with self.faults.catching():
            return scope.link(formula)
        return formula

    def _formulas(self, section: Map, scope: Scope) -> dict[str, Formula]:
        return {str(name): self._formula(text, scope) for name, text in section.items()}

    def _problem(self, entry: Map, scope: Scope) -> ProblemSpec:
        search = {str(name): read_values(node) for name, node in entry.section("search").items()}
        if math.prod(map(len, search.values())) > MAX_VALUES:
            raise InputError(f"past the limit of {MAX_VALUES:,} values", entry["search"].location)
        self.faults.allowance.spend(sum(map(len, search.values())), entry.location)
        for name in entry.section("search"):
            self._check_name(name)
        if search:
            scope = dataclasses.replace(scope, variables={*scope.variables, *search}, terms={})
        when = self._formula(entry["when"], scope) if "when" in entry else None
        sizes, case = (self._formulas(entry.section(key), scope) for key in ("sizes", "case"))
        return ProblemSpec(sizes, when, search, case)

    def _expectation(self, name: Text, entry: Map, scope: Scope) -> tuple[Formula | None, Expectation]:
        for key in {"contains", "lacks"} & set(entry):
            try:
                re.compile(entry[key])
            except (re.error, RecursionError, OverflowError) as error:
                self.faults.add(f"not a regular expression: {error}", entry[key].location)
        if not {"contains", "lacks", "max_spills"} & set(entry):
            self.faults.add("an expectation needs `contains`, `lacks` or `max_spills`", name.location)
        spills = entry["max_spills"].number if "max_spills" in entry else None
        patterns = entry.text("contains") or None, entry.text("lacks") or None
        expectation = Expectation(str(name), entry.text("reason").strip(), *patterns, spills)
        return self._formula(entry["when"], scope) if "when" in entry else None, expectation

    def _known_failures(self, backend: str, ops: tuple[str, ...], scope: Scope) -> dict[str, Formula | None]:
        """A condition applies to the spaces that have all its names."""
        conditions = {}
        for name, failure in self.known_failures.items():
            if failure.backend in (None, backend) and any_op(failure.cells, ops):
                try:
                    conditions[name] = failure.when and scope.link(failure.when)
                except InputError as error:
                    self.misfits.setdefault(name, error.faults[0])
        return conditions

    def _source(self, name: Text) -> str:
        path = posixpath.normpath(name.replace("\\", "/"))
        if path.startswith(("/", "../")):
            self.faults.add(f"the source {name!r} lies outside the root", name.location)
        elif not self.files.has(path):
            self.faults.add(f"the source {name!r} does not exist", name.location)
        return path
