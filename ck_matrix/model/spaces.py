"""Back ends, their tuning spaces, and the exceptions declared for them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ck_matrix.errors import Location
from ck_matrix.expressions import Node
from ck_matrix.model.axes import Overrides, Selector
from ck_matrix.model.cases import Case
from ck_matrix.model.results import Status
from ck_matrix.model.targets import Cell, Expectation, Scalar

__all__ = [
    "BackendEntry",
    "CaseTable",
    "CodePath",
    "Formula",
    "KnownFailure",
    "KnownGap",
    "Param",
    "ProblemSpec",
    "Rule",
    "Space",
]


@dataclass(frozen=True, slots=True)
class Formula:
    """An expression and where it was written.

    Inside a `Space` its tables and named sub-expressions are written out, so that `node` reads only
    parameters, `op`, axes and their attributes.
    """

    text: str
    node: Node
    location: Location


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    formula: Formula
    """True for a valid point: `require`, or not `when`."""
    reason: str
    location: Location
    when: Formula | None = None


@dataclass(frozen=True, slots=True)
class Param:
    values: tuple[Scalar, ...]
    """Sorted, so that their order in the file changes no plan."""
    default: Scalar | None = None


@dataclass(frozen=True, slots=True)
class ProblemSpec:
    """Gives one problem, or with `search` one for each distinct `case` that the search reaches."""

    sizes: Mapping[str, Formula]
    when: Formula | None
    search: Mapping[str, tuple[Scalar, ...]]
    case: Mapping[str, Formula]


@dataclass(frozen=True, slots=True)
class CaseTable:
    """The test cases of one op, which are all the points that its space has."""

    axes: tuple[str, ...]
    """The op's axes that come from the cases' parameters. The device is not among them."""
    by_cell: Mapping[tuple[str, ...], Mapping[tuple[Scalar, ...], Case]]
    """By the values on those axes, then by the point: its values in the order of the space's parameters."""

    def of(self, cell: Cell) -> Mapping[tuple[Scalar, ...], Case]:
        return self.by_cell.get(tuple(cell.get(axis) or "" for axis in self.axes), {})


@dataclass(frozen=True, slots=True)
class Space:
    """A space with all that it inherits."""

    name: str
    backend: str
    params: Mapping[str, Param]
    """Sorted by name."""
    rules: tuple[Rule, ...]
    terms: Mapping[str, Node]
    """What each name that its expressions use stands for."""
    derive: Mapping[str, Formula]
    problems: tuple[ProblemSpec, ...]
    expectations: tuple[tuple[Formula | None, Expectation], ...]
    known_failures: Mapping[str, Formula | None]
    """The conditions of the known failures that can apply here, by name."""
    sources: tuple[str, ...]
    settings: Mapping[str, Any]
    build_timeout: float
    run_timeout: float
    location: Location
    cases: CaseTable | None = None
    code_paths: Mapping[str, Formula | None] = field(default_factory=dict)
    """The conditions of the code paths that can apply here, by name."""
    spellings: Mapping[str, Mapping[Scalar, str]] = field(default_factory=dict)
    """By parameter or `axis.attribute`, the numbers that are written otherwise than they print, as 1e3 is."""

    @property
    def defaults(self) -> dict[str, Scalar]:
        return {name: param.default for name, param in self.params.items() if param.default is not None}


@dataclass(frozen=True, slots=True)
class BackendEntry:
    name: str
    driver: str
    is_default: bool
    attributes: Overrides
    settings: Mapping[str, Any]
    location: Location
    has_suite: bool = False
    """Whether its targets are the saved cases of a test suite."""
    is_partial: bool = False
    """Whether it is meant for some ops only."""


@dataclass(frozen=True, slots=True)
class KnownFailure:
    name: str
    backend: str | None
    cells: tuple[Selector, ...]
    when: Formula | None
    statuses: frozenset[Status]
    """The ways in which it is known to fail. Any other failure is still a failure."""
    reason: str
    link: str
    location: Location
    signatures: frozenset[str] = frozenset()
    """The only messages with which it is known to fail. With none, any message will do."""


@dataclass(frozen=True, slots=True)
class CodePath:
    """Files whose code only some targets use."""

    name: str
    backend: str | None
    files: tuple[str, ...]
    """Globs, from the code under test: the root, or the back end's checkout."""
    cells: tuple[Selector, ...]
    when: Formula | None


@dataclass(frozen=True, slots=True)
class KnownGap:
    """Supported cells that are known to have no valid target."""

    name: str
    backend: str | None
    cells: tuple[Selector, ...]
    reason: str
    location: Location
