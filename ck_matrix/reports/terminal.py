"""The end of a run, for the terminal."""

from __future__ import annotations

from ck_matrix.model.results import Results
from ck_matrix.reports.junit import printable
from ck_matrix.reports.overview import by_op, evidence, headline

__all__ = ["terminal_report"]

_MOST_FAILURES = 300


def terminal_report(results: Results) -> str:
    lines = [by_op(results, markdown=False), ""]
    failures = [result for result in results.results if result.failed]
    for result in failures[:_MOST_FAILURES]:
        first_line = result.error.strip().partition("\n")[0]
        lines += [
            f"{result.status}: {result.target.cell}: {first_line}",
            f"  {results.repeat_command(result.target)}",
        ]
    if len(failures) > _MOST_FAILURES:
        lines.append(f"junit.xml has the commands for the other {len(failures) - _MOST_FAILURES:,} failures.")
    for name in sorted(
        {str(one.known_failure) for one in results.results if one.status == "unexpected-pass"}
    ):
        own = [one.status for one in results.results if one.known_failure == name]
        advice = "Narrow its condition" if "known-failure" in own else "It can go"
        lines.append(
            f"The known failure {name} passed in {own.count('unexpected-pass')} of {len(own)} targets. {advice}."
        )
    return printable(
        "\n".join([*lines, *([""] if len(lines) > 2 else []), *evidence(results), headline(results)])
    )
