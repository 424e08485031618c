"""Turn a run's findings into the plain text that its HTML report shows.

`render` lies below triage and the history, so it cannot read their types itself.
"""

from __future__ import annotations

import dataclasses

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.plan import Plan
from ck_matrix.model.trends import Trend
from ck_matrix.render.digest import GroupDigest, RunDigest
from ck_matrix.render.html import render_html
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.overview import evidence, tested_code
from ck_matrix.text import count, printable
from ck_matrix.triage.groups import Group, message_of

__all__ = ["report_html"]

_MOST_MESSAGES = 3
_MOST_OPEN_FAILURES = 20

# By the names of a trend's lines.
_EXPLANATIONS = {
    ("passed", "verified", "failed"): (
        "Shares of the targets that each night tried. A pass is verified if it ran on the cell's own device."
    ),
    ("targets", "pairs"): (
        "Targets: the share of all valid targets that were tried. Pairs: the share of all valid "
        "combinations of two parameters' values within a cell, such as a tile size with a pipeline."
    ),
}
_SPEED_EXPLANATION = (
    "Sentinels are targets that are timed again and again. Below 100% is slower than at first."
)


def report_html(matrix: Matrix, plan: Plan, findings: Findings) -> str:
    history = findings.history
    previous = history.previous if history else None
    changes = findings.changes() or (["Nothing."] if previous else [])
    facts = [*evidence(findings.results), *tested_code(findings.results), findings.unjudged_speed()]
    digest = RunDigest(
        groups=[_group_digest(findings, group) for group in findings.groups],
        changes_heading=f"New since {previous}" if previous else "New",
        changes=changes,
        still_open=_still_open(findings),
        evidence=list(filter(None, facts)),
        empty_cells=plan.empty_cells,
    )
    trends = list(map(_explained, history.trends)) if history else []
    return render_html(matrix, findings.results, trends, digest)


def _group_digest(findings: Findings, group: Group) -> GroupDigest:
    return GroupDigest(
        tally=group.tally,
        heading=group.finding,
        message=printable("\n".join(map(message_of, group.examples(_MOST_MESSAGES)))),
        command=findings.results.repeat_command(group.failures[0].target),
        remarks=[*group.remarks(), *findings.commit_range(group)],
        age=findings.age(group),
    )


def _still_open(findings: Findings) -> list[str]:
    open_failures = findings.still_open()
    lines = []
    for failures in open_failures[:_MOST_OPEN_FAILURES]:
        targets = count(failures.targets, "target")
        lines.append(
            f"{targets}, since {failures.first_bad}: {failures.signature}. One is {failures.example.id}"
        )
    if (more := len(open_failures) - _MOST_OPEN_FAILURES) > 0:
        lines.append(f"And {count(more, 'smaller group')}. See `ck-matrix history --failing`.")
    return lines


def _explained(trend: Trend) -> Trend:
    """The history's other trends are those of speed, which have a line for each op."""
    explanation = trend.explanation or _EXPLANATIONS.get(tuple(trend.lines), _SPEED_EXPLANATION)
    return dataclasses.replace(trend, explanation=explanation)
