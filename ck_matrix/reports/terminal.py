"""The end of a run, for the terminal."""

from __future__ import annotations

from ck_matrix.model.signatures import telling_line
from ck_matrix.render.text import count
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.overview import by_op, evidence, headline
from ck_matrix.text import printable

__all__ = ["group_lines", "terminal_report"]

_MOST_GROUPS = 10
_MOST_COMMANDS = 3
"""For one group."""


def terminal_report(findings: Findings) -> str:
    """The groups of failures come first. The verdict comes last, where it stays in view."""
    results = findings.results
    parts = [
        *_groups(findings),
        [by_op(results, markdown=False)],
        findings.changes(),
        _still_open(findings),
        [speed] if (speed := findings.unjudged_speed()) else [],
        [*evidence(results), *results.objections, headline(results)],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in parts if lines))


def group_lines(findings: Findings) -> list[str]:
    """Only the groups, for a terminal on which a test runner has shown the rest."""
    return [printable(line) for paragraph in _groups(findings) for line in paragraph]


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


def _groups(findings: Findings) -> list[list[str]]:
    """A paragraph for each group: its condition, then a few real messages, each with its command."""
    results = findings.results
    paragraphs = []
    failures_left = sum(len(group.failures) for group in findings.groups)
    for group in findings.groups[:_MOST_GROUPS]:
        lines = []
        if len(results.results) > 1:  # a target that ran alone has nothing to be compared with
            age = findings.age(group)
            lines.append(f"{group.tally}{f' [{age}]' if age else ''}: {group.finding}")
        lines += [f"  {remark}" for remark in group.remarks()]
        examples = group.failures if len(group.failures) <= _MOST_COMMANDS else group.examples(_MOST_COMMANDS)
        for failure in examples:
            lines.append(f"  {failure.status}: {failure.target.cell}: {telling_line(failure.error)}")
            lines.append(f"    {results.repeat_command(failure.target)}")
        failures_left -= len(examples)
        paragraphs.append(lines)
    pointers = []
    if len(findings.groups) > _MOST_GROUPS:
        pointers.append(f"`ck-matrix triage` shows the other {len(findings.groups) - _MOST_GROUPS:,} groups.")
    if failures_left:
        pointers.append(f"junit.xml has the commands for the other {count(failures_left, 'failure')}.")
    return [*paragraphs, pointers]
