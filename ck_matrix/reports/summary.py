"""`summary.md`: what someone needs to know in the morning."""

from __future__ import annotations

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.render.text import code, count, escape, table
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.overview import by_op, evidence, headline, tested_code
from ck_matrix.sample.describe import describe_plan
from ck_matrix.text import printable
from ck_matrix.triage.groups import message_of

__all__ = ["summary_markdown"]

_MOST_LISTED = 50
_MOST_GROUPS = 20
_MOST_MESSAGES = 3


def summary_markdown(matrix: Matrix, plan: Plan, findings: Findings) -> str:
    results, previous = findings.results, findings.history and findings.history.previous
    title = f"# {escape(f'{results.tier} run of {results.date}, back end {results.backend}')}"
    changes = findings.changes() or (["Nothing."] if previous else [])
    sections = {
        "Why the run fails": _bullets(results.objections),
        "Failures": _groups(findings),
        f"New since {escape(str(previous))}" if previous else "New": _bullets(changes),
        "Still open": _still_open(findings),
        "Speed": escape(findings.unjudged_speed()),
        "Failed and flaky targets": _failures(results),
        "Known failures": _known_failures(matrix, results),
        "What was tested": _bullets(tested_code(results)),
        "Where it ran": _bullets(evidence(results)),
        "By op": by_op(results, markdown=True),
        "Plan": _bullets(describe_plan(plan)),
        "Fastest targets": _fastest(findings),
    }
    parts = [f"## {heading}\n\n{text}" for heading, text in sections.items() if text]
    scope = f"These results hold only for the kernels of the back end {escape(results.backend)}."
    return printable("\n\n".join([title, f"**{escape(headline(results))}** {scope}", *parts])) + "\n"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)


def _groups(findings: Findings) -> str:
    items = []
    for group in findings.groups[:_MOST_GROUPS]:
        age = findings.age(group)
        title = f"- **{group.tally}{f', {escape(age)}' if age else ''}:** {escape(group.finding)}"
        lines = [
            *(code(message_of(example)) for example in group.examples(_MOST_MESSAGES)),
            *map(escape, group.remarks()),
            *map(escape, findings.commit_range(group)),
            code(findings.results.repeat_command(group.failures[0].target)),
        ]
        if command := findings.bisect_command(group):
            lines.append(f"to find the commit: {code(command)}")
        items.append("\n  - ".join([title, *lines]))
    if (more := len(findings.groups) - _MOST_GROUPS) > 0:
        items.append(f"- And {count(more, 'smaller group')}.")
    advice = "`ck-matrix triage FOLDER --confirm` tests these conditions and prints known-failure entries."
    return "\n".join([*items, "", advice]) if items else ""


def _still_open(findings: Findings) -> str:
    groups, items = findings.still_open(), []
    for group in groups[:_MOST_GROUPS]:
        title = f"- **{group.targets:,}, since {escape(str(group.first_bad))}:** {code(group.signature)}"
        items.append(f"{title}\n  - such as {code(group.example.id)}")
    if (more := len(groups) - _MOST_GROUPS) > 0:
        items.append(f"- And {count(more, 'smaller group')}.")
    advice = (
        "Earlier runs saw these fail, and this one did not clear them. See `ck-matrix history --failing`."
    )
    return "\n".join([*items, "", advice]) if items else ""


def _failures(results: Results) -> str:
    failures = [one for one in results.results if one.flaky] + [one for one in results.results if one.failed]
    lines = [
        f"- **{'flaky' if one.flaky else one.status}**, {escape(f'{one.target.cell}: {one.error[:300]}')}\n\n"
        f"  {code(results.repeat_command(one.target))}"
        for one in failures[:_MOST_LISTED]
    ]
    more = len(failures) - _MOST_LISTED
    return "\n".join(lines) + (f"\n\n{more:,} more are in `results.json`." if more > 0 else "")


def _known_failures(matrix: Matrix, results: Results) -> str:
    rows = []
    for name, failure in matrix.known_failures.items():
        statuses = [result.status for result in results.results if result.known_failure == name]
        if statuses:
            rows.append(
                [
                    name,
                    statuses.count("known-failure"),
                    statuses.count("unexpected-pass"),
                    failure.reason,
                    failure.link,
                ]
            )
    return table(["name", "failed", "passed", "reason", "link"], rows, markdown=True) if rows else ""


def _fastest(findings: Findings) -> str:
    best = sorted(findings.fastest, key=lambda fastest: -fastest.rivals)
    rows = []
    for fastest in best[:_MOST_LISTED]:
        result, metrics = fastest.result, fastest.run.metrics
        speeds = [f"{metrics['latency_ms']:.4g}", f"{metrics['tflops']:.4g}" if "tflops" in metrics else ""]
        rows.append([result.target.id, fastest.run.problem, result.ran_on, *speeds, fastest.rivals])
    listing = table(["target", "problem", "ran on", "ms", "TFLOP/s", "out of"], rows, markdown=True)
    return f"{listing}\n\n`best.json` has all {len(best):,} problems." if rows else ""
