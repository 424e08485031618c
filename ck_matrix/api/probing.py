"""Run a few targets in each cell, claimed or not, and compare what happens with what the matrix says."""

from __future__ import annotations

import dataclasses
from collections import defaultdict

from ck_matrix.api.triaging import run_unrecorded
from ck_matrix.api.workspace import Where, Workspace
from ck_matrix.errors import InputError
from ck_matrix.model.plan import NAMED_TIER, Plan
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Cell, Target
from ck_matrix.probe.report import Claim, ProbeReport, judge_cell
from ck_matrix.probe.widening import widened
from ck_matrix.resolve.cells import standings, supported_cells
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.run.options import RunOptions
from ck_matrix.sample.fill import CellPicks, fill_free_slots

__all__ = ["probe"]


def probe(
    project: Workspace,
    backend: str | None,
    where: Where,
    blank: bool,
    per_cell: int,
    options: RunOptions,
) -> ProbeReport:
    declared = project.matrix
    if per_cell < 1:
        raise InputError("a cell needs at least 1 target")
    selection = declared.selector(where)
    matrix = widened(declared, selection, blank)
    resolver = Resolver(matrix, backend)
    cells = supported_cells(matrix, selection)
    if not cells:
        raise InputError("no cell matches the selection")

    targets: list[Target] = []
    why_untried: dict[Cell, str] = {}
    for cell in cells:
        try:
            targets += _targets(resolver, cell, per_cell)
        except InputError as error:  # a rule or a table knows nothing of this value yet
            why_untried[cell] = error.faults[0].message.removeprefix(f"for {cell}: ")
    results: defaultdict[Cell, list[Result]] = defaultdict(list)
    if targets:
        plan = Plan(
            resolver.backend, NAMED_TIER, "", 0, tuple(matrix.axes), matrix.device_axis, tuple(targets)
        )
        run = run_unrecorded(dataclasses.replace(project, matrix=matrix), plan, options)
        if run.partial:
            raise InputError(f"the trials stopped, because {run.stopped}")
        for result in run.results:
            results[result.target.cell].append(result)
            if result.run_objections:
                raise InputError(result.run_objections[0])

    claims: dict[Cell, Claim] = {}
    for standing in standings(declared):
        claims[standing.cell] = "supported" if standing.supported else "unsupported"
    probed = [
        judge_cell(cell, claims.get(cell, "blank"), results[cell], why_untried.get(cell, ""))
        for cell in cells
    ]
    return ProbeReport(declared, probed)


def _targets(resolver: Resolver, cell: Cell, most: int) -> list[Target]:
    """Those that between them have most pairs of values. Raises `InputError` with why there is none."""
    space, points = resolver.candidates(cell), resolver.points(cell)
    if space is None:
        raise InputError(f"the op has no space for {resolver.backend}")
    if not points.count:
        rule = space.emptying_rule() if space.count(0) else None
        raise InputError(f"the rule {rule.name} leaves no target" if rule else "the suite has no such case")
    picks = CellPicks(cell, points, free=min(most, points.count))
    fill_free_slots([picks], seed=0)
    targets = resolver.targets_at(cell, points.nth(list(picks.taken)))
    # A problem's size may need what the cell lacks, and that must not stop the other cells.
    make_jobs(resolver, targets)
    return targets
