"""A plan in a few sentences."""

from __future__ import annotations

import datetime
import math
from collections import Counter

from ck_matrix.model.plan import Plan

__all__ = ["describe_plan"]


def describe_plan(plan: Plan) -> list[str]:
    if not plan.targets:
        return ["The plan is empty: no supported cell with a valid target is affected."]
    coverage = plan.coverage
    if not coverage.cells.valid:
        return [f"The plan holds the {len(plan.targets):,} targets that were named."]
    lines = [
        f"Planned {len(plan.targets):,} of {_amount(coverage.targets.valid)} targets, "
        f"in {coverage.cells.covered:,} of {coverage.cells.valid:,} cells "
        f"({plan.tier}, {plan.backend}, {plan.date}).",
    ]
    shares = []
    for noun, share in [("parameter pairs", coverage.pairs), ("triples", coverage.triples)]:
        if share.valid:
            shares.append(f"{share} of {noun}")
    if shares:
        lines.append(f"Within the cells they cover {' and '.join(shares)}.")

    if plan.complete_by:
        lines.append(f"At this budget every target will have run {_when(plan.date, plan.complete_by)}.")
    elif plan.pairs_by:
        promise = f"At this budget every pair of each cell will have run {_when(plan.date, plan.pairs_by)}"
        if plan.triples_by:
            promise += f", and every triple {_when(plan.date, plan.triples_by)}"
        lines.append(f"{promise}. Not every target will.")

    if plan.empty_cells:
        by_op = Counter(cell.op for cell in plan.empty_cells)
        ops = ", ".join(f"{op} ({cells})" for op, cells in by_op.items())
        lines.append(f"Supported cells with no valid target: {ops}.")
    return lines


def _amount(count: int) -> str:
    """A wide space can have a count of a hundred digits, which the plan's file has in full."""
    return f"{count:,}" if count < 10**15 else f"about 10^{math.log10(count):.0f}"


def _when(today: str, day: str) -> str:
    years = datetime.date.fromisoformat(day).year - datetime.date.fromisoformat(today).year
    return f"by {day}" if years <= 10 else f"only after about {years:,} years"
