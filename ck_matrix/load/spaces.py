"""Read back ends and their spaces, with all that a space inherits through `extends`."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Mapping
from typing import Any

from ck_matrix.errors import Fault, InputError, unknown
from ck_matrix.expressions import constant
from ck_matrix.files import Tree
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map, Text, frozen, items_of
from ck_matrix.load.formulas import Scope, read_formula, read_formulas
from ck_matrix.load.likes import extend_table
from ck_matrix.load.params import MAX_VALUES, read_param, read_spellings, read_values
from ck_matrix.load.sources import expand_source
from ck_matrix.load.suite import DerivedSpace
from ck_matrix.load.validate import Faults, TooLargeError
from ck_matrix.model.axes import any_op
from ck_matrix.model.matrix import Op
from ck_matrix.model.spaces import (
    BackendEntry,
    CodePath,
    Formula,
    KnownFailure,
    Param,
    ProblemSpec,
    Rule,
    Space,
)
from ck_matrix.model.targets import Expectation, Scalar, spell

__all__ = ["SpaceReader", "overlay", "read_backends"]

MAX_BACKENDS = 32
_MAX_ANCESTORS = 32
_TIMEOUTS = {"build_timeout": 600.0, "run_timeout": 120.0}


def read_backends(section: Map, vocabulary: Vocabulary) -> dict[str, BackendEntry]:
    if len(section) > MAX_BACKENDS:
        raise TooLargeError(
            f"past the limit of {MAX_BACKENDS} back ends", list(section)[MAX_BACKENDS].location
        )
    backends: dict[str, BackendEntry] = {}
    for name, entry in section.items():
        if entry.flag("default") and any(backend.is_default for backend in backends.values()):
            vocabulary.faults.add("only one back end can be the default", entry["default"].location)
        backends[str(name)] = BackendEntry(
            name=str(name),
            driver=entry.text("driver", name),
            is_default=entry.flag("default"),
            is_partial=entry.flag("partial"),
            attributes=vocabulary.overrides(entry.section("attributes")),
            settings=_read_settings(entry.section("settings")),
            location=name.location,
            has_suite="suite" in entry,
        )
    return backends


def _read_settings(node: Any) -> Any:
    """JSON data. A list that starts with text may be a command, so `1e3` in it must not become `1000.0`."""
    if isinstance(node, dict):
        return {str(key): _read_settings(value) for key, value in node.items()}
    if not isinstance(node, list):
        return node.typed
    items = list(map(_read_settings, node))
    if items and isinstance(items[0], str):
        for index, item in enumerate(items):
            if isinstance(item, Scalar) and spell(item) != node[index]:
                items[index] = str(node[index])
    return items


def overlay(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings at every depth; anything else in `above` replaces."""
    merged = dict(below)
    for key, value in above.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overlay(merged[key], value) if both else value
    return merged


def _with_inherited(section: Map, name: str, faults: Faults, through: tuple[str, ...] = ()) -> Map:
    """One entry that says all that the space and its ancestors say."""
    entry: Map = section[name]
    faults.size_limit.spend(entry.size, entry.location)
    base = Map()
    if parent := entry.get("extends"):
        if parent not in section:
            raise InputError(unknown("space", parent, section), parent.location)
        if parent in (*through, name) or len(through) > _MAX_ANCESTORS:
            raise InputError(
                f"`extends` never ends: {' -> '.join([*through, name, parent])}", parent.location
            )
        base = _with_inherited(section, parent, faults, (*through, name))
    # `without` drops entries from what is inherited, before the space adds its own.
    for key, names in entry.section("without").items():
        inherited = base.get(key, [])
        for dropped in items_of(names):
            if dropped not in inherited:
                faults.add(unknown(f"inherited entry of {key}", dropped, inherited), dropped.location)
        kept = [member for member in inherited if member not in items_of(names)]
        base[key] = (
            Map({member: inherited[member] for member in kept}) if isinstance(inherited, dict) else kept
        )
    # A key replaces the inherited one, but these mappings merge by name and these lists are joined.
    merged = Map(base | entry)
    for key in ("params", "define", "derive", "expect"):
        merged[key] = Map(base.section(key) | entry.section(key))
    for key in ("rules", "sources"):
        merged[key] = list(dict.fromkeys([*items_of(base.get(key)), *items_of(entry.get(key))]))
    merged["settings"] = overlay(base.section("settings"), entry.section("settings"))
    merged["ops"] = entry.get("ops")  # never inherited: an op has one space for each back end
    return merged


class SpaceReader:
    """Reads every space, and links its expressions to the root's tables, rules and sub-expressions."""

    def __init__(
        self,
        sections: Map,
        files: Tree,
        vocabulary: Vocabulary,
        ops: Mapping[str, Op],
        backends: Mapping[str, BackendEntry],
        rules: Mapping[str, Rule],
        known_failures: Mapping[str, KnownFailure],
        code_paths: Mapping[str, CodePath],
        derived: Mapping[str, DerivedSpace],
    ) -> None:
        self.derived, self.code_paths = derived, code_paths
        self.sections, self.files, self.vocabulary, self.faults = (
            sections,
            files,
            vocabulary,
            vocabulary.faults,
        )
        self.ops, self.backends, self.rules, self.known_failures = ops, backends, rules, known_failures
        self.tables = {}
        for name, table in sections.section("tables").items():
            self.tables[str(name)] = constant(extend_table(frozen(table), vocabulary.heirs))
        self.definitions = read_formulas(sections.section("define"), self.faults)
        self.expanded_sources: dict[str, list[str]] = {}
        self.unlinked: dict[tuple[type, str], Fault | None] = {}
        """For a known failure or a code path, why its condition fits no space so far; None once one fits."""
        self.attributes = self._attribute_names()
        self.attribute_spellings = read_spellings(self._attribute_nodes())

    def _attribute_nodes(self) -> dict[str, list[Any]]:
        """By `axis.attribute`, all that the values, ops and back ends write for it."""
        layers = [(name, axis.get("values")) for name, axis in self.sections.section("axes").items()]
        for owner in [*self.sections.section("ops").values(), *self.sections.section("backends").values()]:
            layers += owner.section("attributes").items()
        nodes: dict[str, list[Any]] = {}
        for axis, by_value in layers:
            for attributes in by_value.values() if isinstance(by_value, Map) else ():
                for name, node in attributes.items():
                    nodes.setdefault(f"{axis}.{name}", []).append(node)
        return nodes

    def _attribute_names(self) -> dict[str, set[str]]:
        """By axis, the attributes that some value, op or back end defines."""
        names: dict[str, set[str]] = {}
        for axis in self.vocabulary.axes.values():
            names[axis.name] = set()
            for value in axis.values.values():
                names[axis.name].update(value.attributes)
        owners: list[Op | BackendEntry] = [*self.ops.values(), *self.backends.values()]
        for owner in owners:
            for axis_name, by_value in owner.attributes.items():
                names[axis_name].update(*by_value.values())
        return names

    def read(self) -> dict[tuple[str, str], Space]:
        for name in [*self.sections.section("tables"), *self.sections.section("define")]:
            self._check_name(name)
        spaces: dict[tuple[str, str], Space] = {}
        for name in self.sections.section("spaces"):
            with self.faults.catching():
                entry = _with_inherited(self.sections["spaces"], name, self.faults)
                if not (ops := self.vocabulary.find_all(entry["ops"], self.vocabulary.ops.find)):
                    continue  # only a base for other spaces
                space = self._space(name, entry, ops)
                for op in ops:
                    if (first := spaces.setdefault((space.backend, op), space)) is not space:
                        message = (
                            f"{op} already has the {space.backend} space {first.name} ({first.location})"
                        )
                        self.faults.add(message, entry["ops"].location)
        # A condition need not fit every space. If it fits none, it has a mistake.
        self.faults.extend(filter(None, self.unlinked.values()))
        return spaces

    def _check_name(self, name: Text) -> None:
        if name in self.vocabulary.axes or name in ("op", "true", "false"):
            self.faults.add(f"the name {name!r} is taken; choose another", name.location)
        elif not name.isidentifier():
            self.faults.add(f"the name {name!r} must be letters, digits and _", name.location)

    def _space(self, name: Text, entry: Map, ops: tuple[str, ...]) -> Space:
        backend = self._backend(name, entry)
        params = {}
        for key, node in sorted(entry["params"].items()):
            self._check_name(key)
            params[str(key)] = Param((0,))  # if its values are wrong, rules still know its name
            with self.faults.catching():
                params[str(key)] = read_param(node)
            self.faults.size_limit.spend(len(params[key].values), key.location)
        if derived := self.derived.get(name):
            if params or entry.get("problems"):
                self.faults.add(
                    "the cases of a suite bring their own `params` and `problems`", entry["extends"].location
                )
            params = dict(derived.params)
        # Each cell gets its own view of the rules and parameters, and each space its own of what is global.
        for_cells = sum(self.ops[op].cell_count for op in ops) * (1 + len(params) + len(entry["rules"]))
        shared = (self.definitions, self.known_failures, self.code_paths, self.backends[backend].settings)
        self.faults.size_limit.spend(for_cells + sum(map(len, shared)), name.location)
        definitions = self.definitions | read_formulas(entry["define"], self.faults)
        scope = Scope(str(name), set(params), self.attributes, self.tables, definitions)
        rules = []
        for rule in entry["rules"]:
            with self.faults.catching():
                if rule not in self.rules:
                    raise InputError(unknown("rule", rule, self.rules), rule.location)
                rules.append(scope.link_rule(self.rules[rule]))
        param_nodes = {str(key): [node] for key, node in entry["params"].items()}
        # A time-out is the space's, or else the back end's, or else the default.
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
            expectations=tuple(self._expectation(key, node, scope) for key, node in entry["expect"].items()),
            known_failures=self._conditions(self.known_failures, backend, ops, scope),
            code_paths=self._conditions(self.code_paths, backend, ops, scope),
            sources=tuple(
                dict.fromkeys([*(derived.sources if derived else ()), *self._sources(entry["sources"])])
            ),
            settings=overlay(self.backends[backend].settings, _read_settings(entry["settings"])),
            build_timeout=timeouts["build_timeout"],
            run_timeout=timeouts["run_timeout"],
            cases=derived.cases if derived else None,
            spellings=self.attribute_spellings | read_spellings(param_nodes),
            location=name.location,
        )

    def _backend(self, name: Text, entry: Map) -> str:
        if "backend" in entry:
            if entry["backend"] not in self.backends:
                raise InputError(
                    unknown("back end", entry["backend"], self.backends), entry["backend"].location
                )
            return entry.text("backend")
        marked = [backend.name for backend in self.backends.values() if backend.is_default]
        defaults = marked or list(self.backends)  # a lone back end is the default without saying so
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
        self.faults.size_limit.spend(sum(map(len, search.values())), entry.location)
        for name in entry.section("search"):
            self._check_name(name)
        if search:
            # Search variables may hide tables and sub-expressions, so the names are worked out afresh.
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

    def _conditions(
        self, entries: Mapping[str, KnownFailure | CodePath], backend: str, ops: tuple[str, ...], scope: Scope
    ) -> dict[str, Formula | None]:
        """A condition applies to the spaces that have all its names."""
        conditions = {}
        for name, entry in entries.items():
            if entry.backend in (None, backend) and any_op(entry.cells, ops):
                try:
                    conditions[name] = entry.when and scope.link(entry.when)
                    self.unlinked[type(entry), name] = None
                except InputError as error:
                    self.unlinked.setdefault((type(entry), name), error.faults[0])
        return conditions

    def _sources(self, sources: list[Text]) -> tuple[str, ...]:
        names: dict[str, None] = {}
        for source in sources:
            with self.faults.catching():
                if source not in self.expanded_sources:
                    self.expanded_sources[source] = expand_source(self.files, source)
                names.update(dict.fromkeys(self.expanded_sources[source]))
        return tuple(names)
