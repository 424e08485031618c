"""A loaded matrix: its axes, ops and notes, and all that hangs on them."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.files import Tree
from ck_matrix.model.axes import Axis, Names, Overrides, Selector, any_matches
from ck_matrix.model.cases import Case
from ck_matrix.model.page import Page
from ck_matrix.model.spaces import BackendEntry, CodePath, KnownFailure, KnownGap, Rule, Space
from ck_matrix.model.targets import Cell, spell

__all__ = [
    "BUILT_IN_TIERS",
    "AcceptedWarning",
    "Matrix",
    "Note",
    "Op",
    "State",
    "Tier",
    "Weight",
    "find_tier",
]


@dataclass(frozen=True, slots=True)
class State:
    """A mark beside ✅ and ❌, such as 🟡."""

    name: str
    mark: str
    meaning: str
    supported: bool
    """Whether its cells are built and tested."""
    location: Location


@dataclass(frozen=True, slots=True)
class Op:
    name: str
    values: Mapping[str, tuple[str, ...]]
    """The implemented values on each axis that the op has. Their product is its cells."""
    location: Location
    family: str = ""
    label: str | None = None
    """Markdown that the page shows in place of the name."""
    details: Mapping[str, str] = field(default_factory=dict)
    """`engine`, `example` and any other lines below the name."""
    aliases: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unsupported: tuple[Selector, ...] = ()
    states: Mapping[str, tuple[Selector, ...]] = field(default_factory=dict)
    attributes: Overrides = field(default_factory=dict)
    untried: tuple[Selector, ...] = ()
    """The cells that it has only because a value is `like` another, and that nobody has switched on."""

    @property
    def cell_count(self) -> int:
        return math.prod(map(len, self.values.values()))


@dataclass(frozen=True, slots=True)
class Note:
    """A footnote. Each of its selectors names its ops."""

    name: str
    text: str
    is_markdown: bool
    location: Location
    unsupported: tuple[Selector, ...] = ()
    only: tuple[Selector, ...] = ()
    """Cells of these ops are unsupported unless one of the op's selectors matches."""
    when: tuple[Selector, ...] = ()
    """The cells that need the build options."""
    needs: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Weight:
    value: Fraction
    text: str
    """As the file spells it."""
    location: Location


@dataclass(frozen=True, slots=True)
class Tier:
    name: str
    method: str
    """`weighted`, `each-cell`, `all`, `covering` or `changed`."""
    budget: Mapping[str, int] = field(default_factory=lambda: {"default": 64})
    """Targets for each device, by back end; `default` serves the others."""
    strength: int = 2
    verify: tuple[str, ...] = ()
    """Devices whose targets must run on that very device."""

    def budget_for(self, backend: str) -> int:
        return self.budget.get(backend, self.budget["default"])


BUILT_IN_TIERS: Mapping[str, Tier] = {
    "daily": Tier("daily", "weighted"),
    "smoke": Tier("smoke", "each-cell"),
    "weekly": Tier("weekly", "all"),
    "pairwise": Tier("pairwise", "covering"),
    "pr": Tier("pr", "changed"),
}


def find_tier(tiers: Mapping[str, Tier], name: str) -> Tier:
    return tiers[Names("tier", dict.fromkeys(tiers, ())).find(name)]


@dataclass(frozen=True, slots=True)
class AcceptedWarning:
    check: str
    about: str
    reason: str
    location: Location


@dataclass(frozen=True, slots=True)
class Matrix:
    """All that a root declares, checked. Mappings keep the order of the files."""

    files: Tree
    axes: Mapping[str, Axis]
    ops: Mapping[str, Op]
    op_names: Names
    notes: Mapping[str, Note]
    states: Mapping[str, State]
    weights: Mapping[str, Weight]
    tiers: Mapping[str, Tier]
    backends: Mapping[str, BackendEntry]
    spaces: Mapping[tuple[str, str], Space]
    """By back end and op."""
    rules: Mapping[str, Rule]
    known_failures: Mapping[str, KnownFailure]
    known_gaps: Mapping[str, KnownGap]
    accepted_warnings: tuple[AcceptedWarning, ...]
    page: Page
    irrelevant: tuple[str, ...] = ()
    """Globs of the files that no build or test reads, beside those that are so by default."""
    code_paths: Mapping[str, CodePath] = field(default_factory=dict)

    @property
    def device_axis(self) -> str | None:
        return next((axis.name for axis in self.axes.values() if axis.is_device), None)

    def op(self, name: str) -> Op:
        """Find an op by its name, short name or alias, in any letter case."""
        return self.ops[self.op_names.find(name)]

    def backend(self, name: str | None = None) -> BackendEntry:
        """The named back end, or else the default one."""
        if not self.backends:
            raise InputError("the matrix declares no back end; add one under `backends`")
        if name is not None:
            return self.backends[Names("back end", dict.fromkeys(self.backends, ())).find(name)]
        entries = list(self.backends.values())
        defaults = [entry for entry in entries if entry.is_default] or entries
        if len(defaults) > 1:
            raise InputError(f"choose a back end with --backend: {', '.join(sorted(self.backends))}")
        return defaults[0]

    def tier(self, name: str) -> Tier:
        return find_tier(self.tiers, name)

    def cases(self, backend: str) -> list[Case]:
        """The saved cases of a back end that has a suite."""
        cases: list[Case] = []
        for space in self.spaces.values():
            if space.backend == backend and space.cases:
                for of_cell in space.cases.by_cell.values():
                    cases += of_cell.values()
        return cases

    def gaps_of(self, backend: str, cell: Cell) -> list[KnownGap]:
        gaps = self.known_gaps.values()
        return [gap for gap in gaps if gap.backend in (None, backend) and any_matches(gap.cells, cell)]

    def selector(self, where: Mapping[str, str | Iterable[str]]) -> Selector:
        """A filter from users' words, such as `{"gfx": ["942", "950"], "pipeline": "compv4"}`."""
        chosen: dict[str, frozenset[str]] = {}
        params: dict[str, frozenset[str]] = {}
        for key, words in where.items():
            listed = [words] if isinstance(words, str) else words
            if key == "op" or key in self.axes:
                find = self.op_names.find if key == "op" else self.axes[key].find
                chosen[key] = frozenset(map(find, listed))
            else:
                params[key] = frozenset(map(self._values_of_parameter(key).find, listed))
        return Selector(chosen.pop("op", None), chosen, params=params)

    def cell_selector(self, where: Mapping[str, str | Iterable[str]]) -> Selector:
        """The same, for what deals in whole cells."""
        selector = self.selector(where)
        for name in selector.params:
            raise InputError(f"{name} is a parameter, and only `op` and the axes select cells")
        return selector

    def _values_of_parameter(self, name: str) -> Names:
        known: dict[str, set[str]] = {}
        for space in self.spaces.values():
            for key, param in space.params.items():
                known.setdefault(key, set()).update(map(spell, param.values) if key == name else ())
        if name not in known:
            # There may be hundreds of parameters, so they are offered only for a near miss.
            if difflib.get_close_matches(name, known, cutoff=0.8):
                raise InputError(unknown("parameter", name, known))
            raise InputError(unknown("axis", name, ["op", *self.axes]))
        return Names(name, dict.fromkeys(sorted(known[name]), ()))

    def attributes(self, cell: Cell, backend: str | None = None) -> dict[str, dict[str, Any]]:
        """The attributes of the cell's values: the axis's own, then the back end's, then the op's."""
        layers = [self.backends[backend].attributes if backend else {}, self.ops[cell.op].attributes]
        merged = {}
        for axis, value in cell.coordinates:
            merged[axis] = dict(self.axes[axis].values[value].attributes)
            for layer in layers:
                merged[axis].update(layer.get(axis, {}).get(value, {}))
        return merged
