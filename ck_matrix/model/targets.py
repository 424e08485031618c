"""Cells, targets, and the jobs that back ends receive."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

if TYPE_CHECKING:
    from ck_matrix.model.cases import Case

__all__ = ["Cell", "Expectation", "Job", "Problem", "Scalar", "Target", "spell"]

Scalar = str | int | float | bool


def spell(value: Scalar) -> str:
    """A value as YAML, JSON and target ids write it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


@functools.lru_cache(maxsize=1 << 14, typed=True)
def _escape(value: Scalar) -> str:
    return quote(spell(value), safe="/+@")


@dataclass(frozen=True, slots=True, order=True)
class Cell:
    """One op with one value on each of its axes, as (axis, value) pairs sorted by axis."""

    op: str
    coordinates: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, op: str, values: Mapping[str, str | None]) -> Cell:
        return cls(op, tuple(sorted((axis, value) for axis, value in values.items() if value is not None)))

    @property
    def values(self) -> dict[str, str]:
        return dict(self.coordinates)

    @property
    def id(self) -> str:
        return ":".join([_escape(self.op), *(_escape(value) for _, value in self.coordinates)])

    def get(self, axis: str | None) -> str | None:
        """The value on `axis`, or None where the op lacks it."""
        for name, value in self.coordinates:
            if name == axis:
                return value
        return None

    def record(self, axes: Iterable[str]) -> dict[str, Any]:
        values = self.values
        return {"op": self.op, **{axis: values.get(axis) for axis in axes}}

    def __str__(self) -> str:
        return " ".join([self.op, *(value for _, value in self.coordinates)])


@dataclass(frozen=True, slots=True)
class Target:
    """A cell plus one point of its space: one thing to build.

    Its id is `BACKEND:OP:VALUE:...:NAME=VALUE,...`, with axes and parameters in alphabetical order.
    A parameter at its declared default is left out, so ids outlive the growth of a space.
    """

    id: str
    backend: str = field(compare=False)
    cell: Cell = field(compare=False)
    params: Mapping[str, Scalar] = field(compare=False)

    @classmethod
    def of(
        cls, backend: str, cell: Cell, params: Mapping[str, Scalar], defaults: Mapping[str, Scalar]
    ) -> Target:
        return cls.many(backend, cell, [params], defaults)[0]

    @classmethod
    def many(
        cls, backend: str, cell: Cell, points: Sequence[Mapping[str, Scalar]], defaults: Mapping[str, Scalar]
    ) -> list[Target]:
        """Targets of one cell. The points have the same keys."""
        prefix = f"{_escape(backend)}:{cell.id}"
        columns = []
        for name in sorted(points[0] if points else ()):
            values = [point[name] for point in points]
            words = {
                value: f"{name}={_escape(value)}," for value in set(values) if value != defaults.get(name)
            }
            columns.append([words.get(value, "") for value in values])
        tails = map("".join, zip(*columns, strict=True)) if columns else [""] * len(points)
        return [
            cls(f"{prefix}:{tail}"[:-1], backend, cell, point)
            for tail, point in zip(tails, points, strict=True)
        ]

    def record(self, axes: Iterable[str]) -> dict[str, Any]:
        return {"id": self.id, **self.cell.record(axes), "params": self.params}


@dataclass(frozen=True, slots=True)
class Problem:
    """One input size at which a built target runs. `case` says which edge it reaches."""

    sizes: Mapping[str, Scalar]
    case: Mapping[str, Scalar] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return ",".join(f"{name}={spell(size)}" for name, size in sorted(self.sizes.items()))


@dataclass(frozen=True, slots=True)
class Expectation:
    """What a target's machine code must show. `contains` and `lacks` are regular expressions."""

    name: str
    reason: str
    contains: str | None = None
    lacks: str | None = None
    max_spills: int | None = None


@dataclass(frozen=True, slots=True)
class Job:
    """All that a back end needs to build and run one target, with no further look at the matrix."""

    target: Target
    device: str | None
    """The cell's value on the device axis."""
    attributes: Mapping[str, Mapping[str, Any]]
    """The attributes of the cell's value on each axis, after the back end's and the op's overrides."""
    settings: Mapping[str, Any]
    """The back end's `settings` with the space's laid over them. Their keys belong to the driver."""
    derived: Mapping[str, Any]
    """The space's `derive` expressions, worked out for this target."""
    problems: tuple[Problem, ...]
    expectations: tuple[Expectation, ...]
    needs: Mapping[str, str]
    """Build options that the cell's notes require."""
    sources: tuple[str, ...]
    """The space's `sources` and the root's Python files that they import, relative to the root."""
    build_timeout: float
    run_timeout: float
    """Seconds for one problem."""
    tries_every_problem: bool = False
    """Whether to go on after a crash or a time-out. A known failure must not hide the problems after it."""
    case: Case | None = None
    """The test case that the target stands for, if the back end has a `suite`."""
    spellings: Mapping[str, Mapping[Scalar, str]] = field(default_factory=dict)
    """By parameter or `axis.attribute`, the numbers that the matrix writes otherwise than they print."""
