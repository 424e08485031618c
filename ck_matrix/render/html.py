"""The HTML page: one file that works offline, with or without a run's results laid over the matrix.

Everything that it says is plain HTML. A script adds the filters, each op's dialog and the copy buttons.
"""

from __future__ import annotations

import base64
import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Cell
from ck_matrix.model.trends import Trend
from ck_matrix.render import marks
from ck_matrix.render.digest import RunDigest
from ck_matrix.render.inline import is_web_address, to_html, to_text
from ck_matrix.render.layout import lay_out
from ck_matrix.render.markdown import build_options, citing_ops
from ck_matrix.render.outcomes import is_troubled, sign_totals, target_cards, untested_cells
from ck_matrix.render.plots import plot
from ck_matrix.render.problems import known_problems
from ck_matrix.render.rows import OpRow, RowMaker, script_data
from ck_matrix.render.signs import SUPPORTED, UNSUPPORTED, UNTESTED, Sign, SignSet
from ck_matrix.text import count

__all__ = ["render_html"]

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("common.js", "table.js", "dialog.js", "main.js")
_ROWS_AT_FIRST = 100
"""Laying out thousands of rows takes a browser seconds, so the script shows more only on request."""
# The rendered prose has `<` and `>` only in tags, whose attributes must be left alone.
_TAG_OR_MARK = re.compile(f"<[^>]*>|{marks.SUPPORTED}|{marks.IMPLEMENTED}")


def render_html(
    matrix: Matrix,
    results: Results | None = None,
    trends: Sequence[Trend] = (),
    digest: RunDigest | None = None,
) -> str:
    """Its size grows with the cells and not with the results. It loads nothing and runs one script."""
    signs = SignSet(matrix, has_results=results is not None)
    problems = known_problems(matrix)
    results_of: defaultdict[Cell, list[Result]] = defaultdict(list)
    if results:
        # Another back end's problems say nothing about the kernels that ran.
        problems = [problem for problem in problems if problem.backend in (None, results.backend)]
        for result in results.results:
            results_of[result.target.cell].append(result)

    maker = RowMaker(matrix, signs, problems, results_of)
    rows = {}
    supported: list[Cell] = []
    for name, standings in marks.standings_by_op(matrix).items():
        rows[name] = maker.row(matrix.ops[name], standings)
        supported += [standing.cell for standing in standings if standing.supported]

    style = _asset("page.css")
    script = "\n".join(map(_asset, _SCRIPTS))
    template = _environment(UNTESTED if results else SUPPORTED).get_template("page.html")
    return template.render(
        matrix=matrix,
        results=results,
        run=_run_sections(matrix, results, digest or RunDigest(), signs, supported, results_of)
        if results
        else None,
        layout=lay_out(matrix),
        rows=rows,
        rows_at_first=_ROWS_AT_FIRST,
        signs=_signs_in_use(signs, rows),
        supported_cells=len(supported),
        families=list(dict.fromkeys(op.family for op in matrix.ops.values() if op.family)),
        citing=citing_ops(matrix),
        problems=problems,
        plots=list(filter(None, map(plot, trends))),
        data={**script_data(matrix, signs, list(rows.values())), "rowsAtFirst": _ROWS_AT_FIRST},
        style=style,
        script=script,
        # Should escaping ever fail, the browser still loads nothing and runs nothing but our script.
        policy=f"default-src 'none'; style-src {_hash_source(style)}; script-src {_hash_source(script)}",
    )


def _run_sections(
    matrix: Matrix,
    results: Results,
    digest: RunDigest,
    signs: SignSet,
    supported: Sequence[Cell],
    results_of: Mapping[Cell, Sequence[Result]],
) -> dict[str, Any]:
    untested = untested_cells(matrix, results, supported, results_of, digest.empty_cells)
    by_reason: dict[str, dict[str, list[Cell]]] = {}
    for cell, reason in untested.items():
        by_reason.setdefault(reason, {}).setdefault(cell.op, []).append(cell)
    return {
        "digest": digest,
        "totals": sign_totals(results, signs.all),
        "failed": sum(result.failed for result in results.results),
        "troubled": sum(map(is_troubled, results.results)),
        "cards": target_cards(matrix, results),
        "tested": len(supported) - len(untested),
        "untested": by_reason,
    }


def _signs_in_use(signs: SignSet, rows: Mapping[str, OpRow]) -> list[Sign]:
    """The legend leaves out those that no cell and no mark has."""
    in_use: set[Sign] = set()
    for row in rows.values():
        in_use.update(signs.all[view.rank] for view in row.cells.values())
        in_use.update(mark.sign for mark in row.marks.values())
    return [sign for sign in signs.all if sign in in_use]


@functools.cache  # compiling the templates takes longer than filling them
def _environment(sign_of_tick: Sign) -> jinja2.Environment:
    def with_our_signs(html: str) -> str:
        """The template's prose speaks of the Markdown page's marks, which this page draws differently."""
        symbols = {marks.SUPPORTED: sign_of_tick.symbol, marks.IMPLEMENTED: UNSUPPORTED.symbol}
        return _TAG_OR_MARK.sub(lambda found: symbols.get(found[0], found[0]), html)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        to_html=to_html,
        to_text=to_text,
        counted=count,
        grouped="{:,}".format,
        build_options=build_options,
        with_our_signs=with_our_signs,
    )
    environment.tests["web_address"] = is_web_address
    return environment


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash_source(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
