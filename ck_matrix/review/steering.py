"""Which of a cell's targets a changed file matters to.

Where every instance includes every header, knowing who reads a file says nothing. The matrix can tie files to
a condition under `code_paths`, and the history can learn one. Either only steers the budget: a header can
break a target that has no code from it, so each cell that it may reach keeps at least one target.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pathspec import GitIgnoreSpec

from ck_matrix.expressions import Column
from ck_matrix.model.axes import any_matches
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import CodePath
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.points import Codes, Points
from ck_matrix.resolve.targets import Resolver
from ck_matrix.review.tracing import LearnedCondition

__all__ = ["Pointer", "Steering"]

_POINTS_TRIED = 8192
"""A larger space is judged at a sample of its points."""

Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True, eq=False)
class Pointer:
    """What is known about one file. Files about which the same is known share one."""

    paths: tuple[CodePath, ...]
    learned: LearnedCondition | None

    def __str__(self) -> str:
        parts = [f"the code path {path.name}" for path in self.paths]
        if self.learned and self.learned.alternatives:
            parts.append(f"builds with {self.learned.text}")
        return " and ".join(parts)


class Steering:
    def __init__(
        self,
        resolver: Resolver,
        base: Matrix | None,
        learned: Mapping[str, LearnedCondition],
        cells: Sequence[Cell],
    ) -> None:
        self._resolver, self._learned, self._cells = resolver, learned, cells
        self._globs = []
        for name, path in resolver.matrix.code_paths.items():
            # A branch cannot steer tests away from its own changes, so an entry counts once it is merged.
            is_merged = base and name in base.code_paths and _meaning(base.code_paths[name]) == _meaning(path)
            if is_merged and path.backend in (None, resolver.backend):
                self._globs.append((path, GitIgnoreSpec.from_lines(path.files)))
        self._pointers: dict[object, Pointer | None] = {}
        self._sample = functools.cache(lambda points: points.sample(_POINTS_TRIED, np.random.RandomState(0)))
        self._chosen: dict[tuple[Points, bytes], Codes] = {}
        self.pointer = functools.cache(self._pointer)
        self.points = functools.cache(self._points)

    def _pointer(self, name: str) -> Pointer | None:
        """None where nothing is known about the file, or what is known points at no target at all."""
        paths = tuple(path for path, globs in self._globs if globs.match_file(name))
        learned = self._learned.get(name)
        key = tuple(path.name for path in paths), learned and (learned.text, learned.ops)
        if key not in self._pointers:
            pointer = Pointer(paths, learned)
            found = (self.points(pointer, cell) for cell in self._cells)
            has_target = (paths or learned) and any(codes is not None and len(codes) for codes in found)
            self._pointers[key] = pointer if has_target else None
        return self._pointers[key]

    def _points(self, pointer: Pointer, cell: Cell) -> Codes | None:
        """The cell's points that the file matters to, which may be none. None where nothing is known."""
        learned = pointer.learned if pointer.learned and cell.op in pointer.learned.ops else None
        if not pointer.paths and not learned:
            return None
        points, cell_space = self._resolver.points(cell), self._resolver.candidates(cell)
        codes: Codes = self._sample(points)
        if not points.count:
            return codes
        assert cell_space
        columns = {}
        for column, (name, values) in enumerate(points.params.items()):
            columns[name] = Column(values, codes[:, column])

        matters = np.zeros(len(codes), bool)
        conditions = cell_space.binding.space.code_paths
        for path in pointer.paths:
            if path.name in conditions and any_matches(path.cells, cell):
                matters |= cell_space.binding.holds(conditions[path.name], columns, {}, matters.shape)
        if learned:
            matters |= _meets(learned, cell, columns, len(codes))
        # Most cells of an op have the same points, and can share one array.
        return self._chosen.setdefault((points, matters.tobytes()), codes[matters])


def _meets(learned: LearnedCondition, cell: Cell, columns: Mapping[str, Column], rows: int) -> Mask:
    of_cell = {"op": cell.op, **cell.values}
    meets_any = np.zeros(rows, bool)
    for alternative in learned.alternatives:
        meets_all = np.ones(rows, bool)
        for name, allowed in alternative.items():
            if name in columns:
                values, codes = columns[name]
                meets_all &= np.array([value in allowed for value in values])[codes]
            else:
                meets_all &= of_cell.get(name) in allowed
        meets_any |= meets_all
    return meets_any


def _meaning(path: CodePath) -> object:
    return path.backend, path.files, path.cells, path.when and path.when.text
