"""The HTML page: one file that works offline, with or without a run's results laid over the matrix.

The table, the failures and the notes are plain HTML. A script adds the filters and each op's grid.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from ck_matrix.model.matrix import Matrix, Op
from ck_matrix.model.page import Column
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Cell
from ck_matrix.model.trends import Trend
from ck_matrix.render.findings import findings
from ck_matrix.render.inline import to_html, to_text
from ck_matrix.render.looks import look_of_result, look_of_standing, looks
from ck_matrix.render.markdown import build_options, citing_ops
from ck_matrix.render.plots import plot
from ck_matrix.render.text import count
from ck_matrix.resolve.cells import Standing, standings

__all__ = ["render_html"]

_ASSETS = Path(__file__).with_name("assets")
_TITLE = re.compile(r"^# +(.+)", re.MULTILINE)


@dataclass(slots=True)
class _Row:
    op: Op
    tallies: defaultdict[Column, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """For each column, how many cells have each look."""
    supported: Counter[Column] = field(default_factory=Counter)
    """For each column, how many cells are supported or have results."""
    cells: list[list[int]] = field(default_factory=list)
    """For the script: each cell's look, its text, and its place on each of the op's axes."""
    notes: dict[str, None] = field(default_factory=dict)
    """Those that it cites, and those that decide its cells."""


def render_html(matrix: Matrix, results: Results | None = None, trends: Sequence[Trend] = ()) -> str:
    """Its size grows with the cells and not with the results. It loads nothing and runs one script."""
    all_looks = looks(matrix, results is not None)
    outcomes = results.results if results else ()
    rows, texts = _rows(matrix, list(all_looks), results)
    cells = Counter(cell[0] for row in rows for cell in row.cells)
    targets = Counter(map(look_of_result, outcomes))
    listed, in_all = findings(matrix, results) if results else ([], 0)
    title = _TITLE.search(matrix.page.template)
    style, script = ((_ASSETS / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(to_html=to_html, to_text=to_text, counted=count, build_options=build_options)
    return environment.get_template("page.html").render(
        matrix=matrix,
        results=results,
        title=to_text(title[1]) if title else "Support matrix",
        looks=list(all_looks.values()),
        cells=cells,
        targets=targets,
        places=_places(outcomes),
        rows=rows,
        columns=[(axis.name, value) for axis in matrix.axes.values() for value in axis.values],
        families=list(dict.fromkeys(op.family for op in matrix.ops.values() if op.family)),
        citing=citing_ops(matrix),
        findings=listed,
        findings_left_out=in_all - len(listed),
        plots=list(filter(None, map(plot, trends))),
        data={
            "looks": [[look.name, look.sign, look.style, look.is_result] for look in all_looks.values()],
            "axes": [[axis.name, list(axis.values)] for axis in matrix.axes.values()],
            "ops": [
                [
                    row.op.name,
                    [list(matrix.axes).index(axis) for axis in row.op.values],
                    list(row.notes),
                    row.cells,
                ]
                for row in rows
            ],
            "texts": texts,
        },
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
    )


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _places(results: Sequence[Result]) -> dict[str, list[str]]:
    """Where the targets of each look ran."""
    places = defaultdict(set)
    for result in results:
        if result.ran_on:
            places[look_of_result(result)].add(result.ran_on)
    return {look: sorted(own) for look, own in places.items()}


def _rows(matrix: Matrix, order: Sequence[str], results: Results | None) -> tuple[list[_Row], list[str]]:
    ranks = {key: rank for rank, key in enumerate(order)}
    places = {(axis.name, own): at for axis in matrix.axes.values() for at, own in enumerate(axis.values)}
    outcomes: defaultdict[Cell, Counter[str]] = defaultdict(Counter)
    for result in results.results if results else ():
        outcomes[result.target.cell][look_of_result(result)] += 1
    rows = {name: _Row(op, notes=dict.fromkeys(op.notes)) for name, op in matrix.ops.items()}
    texts: dict[str, int] = {}
    for standing in standings(matrix):
        cell, row = standing.cell, rows[standing.cell.op]
        own = {key: outcomes[cell][key] for key in order if key in outcomes[cell]} if cell in outcomes else {}
        rank = ranks[next(iter(own), look_of_standing(standing, results is not None))]
        for column in cell.coordinates:
            row.tallies[column][rank] += 1
            row.supported[column] += standing.supported or bool(own)
        values = cell.values
        text = texts.setdefault(_cell_text(standing, own), len(texts))
        row.cells.append([rank, text, *(places[axis, values[axis]] for axis in row.op.values)])
        deciding = [cause.name for cause in standing.causes if cause.kind == "note"]
        deciding += [note.name for note in standing.needs]
        row.notes.update(dict.fromkeys(name for name in deciding if name in matrix.notes))
    return list(rows.values()), list(texts)


def _cell_text(standing: Standing, outcomes: Mapping[str, int]) -> str:
    lines = [f"{number:,} {look}" for look, number in outcomes.items()]
    lines += [f"see {cause.label}" for cause in standing.causes if cause.kind == "note"]
    lines += [f"needs note {note.name}" for note in standing.needs if standing.supported]
    return "\n".join(lines)
