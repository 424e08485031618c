"""`summary.md`: what someone needs to know in the morning."""

from __future__ import annotations

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.render.text import code, escape, table
from ck_matrix.reports.junit import printable
from ck_matrix.reports.overview import best_by_problem, by_op, evidence, headline
from ck_matrix.sample.describe import describe_plan

__all__ = ["summary_markdown"]

_MOST_LISTED = 50


def summary_markdown(matrix: Matrix, plan: Plan, results: Results) -> str:
    title = f"# {escape(f'{results.tier} run of {results.date}, back end {results.backend}')}"
    sections = {
        "Failures": _failures(results),
        "Known failures": _known_failures(matrix, results),
        "Where it ran": _bullets(evidence(results)),
        "By op": by_op(results, markdown=True),
        "Plan": _bullets(describe_plan(plan)),
        "Fastest targets": _fastest(results),
    }
    parts = [f"## {heading}\n\n{text}" for heading, text in sections.items() if text]
    return printable("\n\n".join([title, f"**{escape(headline(results))}**", *parts])) + "\n"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)


def _failures(results: Results) -> str:
    failures = [result for result in results.results if result.failed or result.flaky]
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
        own = [result.status for result in results.results if result.known_failure == name]
        if own:
            rows.append(
                [name, own.count("known-failure"), own.count("unexpected-pass"), failure.reason, failure.link]
            )
    return table(["name", "failed", "passed", "reason", "link"], rows, markdown=True) if rows else ""


def _fastest(results: Results) -> str:
    best = sorted(best_by_problem(results), key=lambda entry: -entry[3])
    rows = [
        [
            one.target.id,
            problem,
            one.ran_on,
            f"{own['latency_ms']:.4g}",
            f"{own.get('tflops', 0):.4g}",
            rivals,
        ]
        for one, problem, own, rivals in best[:_MOST_LISTED]
    ]
    listing = table(["target", "problem", "ran on", "ms", "TFLOP/s", "out of"], rows, markdown=True)
    return f"{listing}\n\n`best.json` has all {len(best):,} problems." if rows else ""
