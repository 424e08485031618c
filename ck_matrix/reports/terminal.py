"""The end of a run, for the terminal."""

from __future__ import annotations

from ck_matrix.model.signatures import telling_line
from ck_matrix.render.text import count
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.junit import printable
from ck_matrix.reports.overview import by_op, evidence, headline
from ck_matrix.triage.describe import heading

__all__ = ["terminal_report"]

_MOST_FAILURES = 300
_MOST_GROUPS = 10


def terminal_report(findings: Findings) -> str:
    """What matters most comes last, where it stays in view."""
    results = findings.results
    failures = [result for result in results.results if result.failed]
    listed = [
        f"{one.status}: {one.target.cell}: {telling_line(one.error)}\n  {results.repeat_command(one.target)}"
        for one in failures[:_MOST_FAILURES]
    ]
    if len(failures) > _MOST_FAILURES:
        listed.append(
            f"junit.xml has the commands for the other {len(failures) - _MOST_FAILURES:,} failures."
        )
    groups = [
        f"{heading(group)}{f' [{age}]' if (age := findings.age(group)) else ''}\n  {group.finding}"
        for group in findings.groups[:_MOST_GROUPS]
        if len(results.results) > 1
    ]
    if len(findings.groups) > _MOST_GROUPS:
        groups.append(f"`ck-matrix triage` shows the other {len(findings.groups) - _MOST_GROUPS:,} groups.")
    parts = [
        [by_op(results, markdown=False)],
        listed,
        groups,
        findings.changes(),
        _still_open(findings),
        [speed] if (speed := findings.unjudged_speed()) else [],
        [*evidence(results), headline(results)],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in parts if lines))


def _still_open(findings: Findings) -> list[str]:
    groups, lines = findings.still_open(), []
    for group in groups[:_MOST_GROUPS]:
        lines.append(
            f"Still open in {count(group.targets, 'target')}, since {group.first_bad}: {group.signature}"
        )
        lines.append(f"  such as {group.example.id}")
    if (more := len(groups) - _MOST_GROUPS) > 0:
        lines.append(f"And {count(more, 'smaller group')}; see `ck-matrix history --failing`.")
    return lines
