"""`ck-matrix check`: find what loads, and is still likely to be a mistake.

To add a check:

1. Write a function that yields a `LintFinding` for each mistake, made with `error` or `warning`.
   - It goes in `table.py` if it reads only declarations: ops, notes, weights, codes. It takes the `Matrix`.
   - It goes in `spaces.py` if it needs rules or valid targets. It takes the `ResolvedSpaces`.
2. List the function in `CHECKS`, at the end of the same file.
3. Add its row to the table in docs/review.md, and a case to tests/review/test_check.py.

Nothing else is needed: `accepted_warnings` and every output format work from the finding's `check` name.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ck_matrix.model.matrix import AcceptedWarning, Matrix
from ck_matrix.review.check import spaces, table
from ck_matrix.review.check.findings import LintFinding, error

__all__ = ["run_checks"]


def run_checks(matrix: Matrix) -> list[LintFinding]:
    """The errors, and the warnings that the matrix does not accept, in the order of the files."""
    resolved = spaces.resolve_spaces(matrix)
    findings: set[LintFinding] = set()
    for table_check in table.CHECKS:
        findings.update(table_check(matrix))
    for space_check in spaces.CHECKS:
        findings.update(space_check(resolved))
    return sorted(_without_accepted(matrix, findings))


def _without_accepted(matrix: Matrix, findings: set[LintFinding]) -> set[LintFinding]:
    """An entry of `accepted_warnings` that silences nothing becomes an error, so that none lingers."""
    by_check: defaultdict[str, list[LintFinding]] = defaultdict(list)
    for finding in findings:
        by_check[finding.check].append(finding)

    remaining = set(findings)
    for accepted in matrix.accepted_warnings:
        matching = _matching(matrix, accepted, by_check[accepted.check])
        warnings = [finding for finding in matching if not finding.is_error]
        remaining.difference_update(warnings)
        if not warnings:
            name = f"{accepted.check} {accepted.about}".strip()
            why = (
                "is an error, which cannot be accepted"
                if matching
                else "no longer occurs; remove it from here"
            )
            remaining.add(
                error("stale-exception", name, f"the accepted warning {name} {why}", accepted.location)
            )
    return remaining


def _matching(
    matrix: Matrix, accepted: AcceptedWarning, findings: Iterable[LintFinding]
) -> list[LintFinding]:
    if not accepted.about:
        return list(findings)
    # Findings give an op's full name, while the entry may use a short name or an alias.
    subjects = {accepted.about}
    if accepted.about in matrix.op_names:
        subjects.add(matrix.op(accepted.about).name)
    return [finding for finding in findings if finding.about in subjects]
