"""A plan in a few sentences."""

from __future__ import annotations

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
        f"Planned {len(plan.targets):,} of {coverage.targets.valid:,} targets, "
        f"in {coverage.cells.covered:,} of {coverage.cells.valid:,} cells "
        f"({plan.tier}, {plan.backend}, {plan.date}).",
    ]
    shares = {"parameter pairs": coverage.pairs, "triples": coverage.triples}
    if covered := " and ".join(f"{share} of {noun}" for noun, share in shares.items() if share.valid):
        lines.append(f"Within the cells they cover {covered}.")
    if plan.complete_by:
        years = int(plan.complete_by[:4]) - int(plan.date[:4])
        when = f"by {plan.complete_by}" if years <= 10 else f"only after about {years:,} years"
        lines.append(f"At this budget every target will have run {when}.")
    if plan.empty_cells:
        ops = ", ".join(
            f"{op} ({number})" for op, number in Counter(cell.op for cell in plan.empty_cells).items()
        )
        lines.append(f"Supported cells with no valid target: {ops}.")
    return lines
