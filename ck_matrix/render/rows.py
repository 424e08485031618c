"""The ops of the HTML page: each one's marks for the table, and its cells for the script."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ck_matrix.model.matrix import Matrix, Note, Op
from ck_matrix.model.page import Column
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Cell
from ck_matrix.render.marks import hidden_exceptions
from ck_matrix.render.outcomes import is_troubled
from ck_matrix.render.problems import KnownProblem
from ck_matrix.render.signs import PARTIAL, SUPPORTED, Sign, SignSet, sign_of_result
from ck_matrix.resolve.cells import Standing

__all__ = ["CellView", "ColumnMark", "OpRow", "RowMaker", "script_data"]


class CellView(NamedTuple):
    """All that the page says about a cell. Most cells are like many others, and share one in the file."""

    rank: int
    """That of its sign."""
    supported: bool
    blamed_axes: tuple[str, ...]
    """Those on which its values get a partial mark."""
    lines: tuple[str, ...]
    causes: tuple[str, ...]
    """The notes that turn it off."""
    needs: tuple[str, ...]
    """The notes whose build options it needs."""
    problems: tuple[str, ...]
    troubled: int
    """How many of its targets would have a card if the page had room for all."""


class ColumnMark(NamedTuple):
    sign: Sign
    share: str
    """Such as `3/16`: how many of the supported cells have a result's sign."""
    needs_option: bool


@dataclass(frozen=True, slots=True)
class OpRow:
    op: Op
    cells: Mapping[Cell, CellView]
    """In the order of the product of the op's values."""
    marks: Mapping[Column | None, ColumnMark]
    """The key None stands for all the op's cells."""
    notes: Sequence[str]
    """Those that it cites, and those that decide its cells."""
    needs: Sequence[Note]
    problems: Sequence[str]


@dataclass(frozen=True, slots=True)
class RowMaker:
    matrix: Matrix
    signs: SignSet
    problems: Sequence[KnownProblem]
    results_of: Mapping[Cell, Sequence[Result]]

    def row(self, op: Op, standings: Sequence[Standing]) -> OpRow:
        exceptions = hidden_exceptions(standings)
        problems = [problem for problem in self.problems if problem.affects_op(op.name)]
        cells = {}
        # Dictionaries serve as sets that keep their order.
        notes = dict.fromkeys(op.notes)
        needs: dict[str, None] = {}
        problem_names: dict[str, None] = {}
        for standing in standings:
            cells[standing.cell] = self._view(standing, exceptions.get(standing.cell, ()), problems)
        for view in dict.fromkeys(cells.values()):
            notes.update(dict.fromkeys(view.causes + view.needs))
            needs.update(dict.fromkeys(view.needs))
            problem_names.update(dict.fromkeys(view.problems))
        needed = [self.matrix.notes[name] for name in needs]
        return OpRow(op, cells, self._marks(cells), list(notes), needed, list(problem_names))

    def _view(
        self, standing: Standing, blamed: Sequence[Column], problems: Sequence[KnownProblem]
    ) -> CellView:
        cell, rank = standing.cell, self.signs.rank
        sign = self.signs.of_standing(standing)
        lines = [sign.name]
        cell_results = self.results_of.get(cell, ())
        if cell_results:
            targets = Counter(map(sign_of_result, cell_results))
            in_order = sorted(targets, key=rank.__getitem__)
            sign = in_order[0]
            lines = [f"{targets[outcome]:,} {outcome.name}" for outcome in in_order]
            if flaky := sum(result.flaky for result in cell_results):
                lines.append(f"{flaky:,} flaky")
        # Build options and known problems matter only where something is built.
        needs = standing.needs if standing.supported else ()
        problems = problems if standing.supported else ()
        return CellView(
            rank=rank[sign],
            supported=standing.supported,
            blamed_axes=tuple(axis for axis, _ in blamed),
            lines=tuple(lines),
            causes=tuple(cause.name for cause in standing.causes if cause.kind == "note"),
            needs=tuple(note.name for note in needs),
            problems=tuple(problem.name for problem in problems if problem.affects(cell)),
            troubled=sum(map(is_troubled, cell_results)),
        )

    def _marks(self, cells: Mapping[Cell, CellView]) -> dict[Column | None, ColumnMark]:
        views_of: defaultdict[Column | None, list[CellView]] = defaultdict(list)
        for cell, view in cells.items():
            views_of[None].append(view)
            for column in cell.coordinates:
                views_of[column].append(view)
        return {column: self._mark(views, column) for column, views in views_of.items()}

    def _mark(self, views: Sequence[CellView], column: Column | None) -> ColumnMark:
        """`markOf` in `assets/table.js` does the same for the cells that the filters leave."""
        ranks, counted = [], []
        blamed_axes: set[str] = set()
        for view in views:
            ranks.append(view.rank)
            blamed_axes.update(view.blamed_axes)
            # A cell that has results counts even if the matrix has turned it off since.
            if view.supported or self.signs.all[view.rank].is_result:
                counted.append(view)
        lowest = min(ranks)
        sign = self.signs.all[lowest]
        if sign is SUPPORTED and (column[0] in blamed_axes if column else blamed_axes):
            sign = PARTIAL
        # "1/1" would say nothing, and would stand on every row of a test suite's report.
        share = f"{ranks.count(lowest)}/{len(counted)}" if sign.is_result and len(counted) > 1 else ""
        return ColumnMark(sign, share, bool(counted) and all(view.needs for view in counted))


def script_data(matrix: Matrix, signs: SignSet, rows: Sequence[OpRow]) -> dict[str, Any]:
    """What the script needs to filter the table and to draw an op's cells.

    An op's cells are the product of its values, so they need no coordinates of their own: an op names its
    *shape*, which lists the values by axis, and then one view for each cell. Ops share shapes and views.
    """
    shapes: dict[tuple[tuple[str, tuple[str, ...]], ...], int] = {}
    views: dict[CellView, int] = {}
    ops = []
    for row in rows:
        op = row.op
        shape = []
        for axis, values in op.values.items():
            # In the axis's order, as `standings` lists the cells, and not in the op's.
            shape.append((axis, tuple(filter(set(values).__contains__, matrix.axes[axis].values))))
        ops.append(
            {
                "name": op.name,
                "family": op.family,
                "words": " ".join([op.name, *op.aliases, op.label or "", op.family, *op.details.values()]),
                "notes": row.notes,
                "shape": shapes.setdefault(tuple(shape), len(shapes)),
                "views": [views.setdefault(view, len(views)) for view in row.cells.values()],
            }
        )
    return {
        "signs": [[sign.name, sign.symbol, sign.style, sign.is_result] for sign in signs.all],
        "shapes": list(shapes),
        "views": [view._asdict() for view in views],
        "ops": ops,
    }
