"""Run every check, and set aside the warnings that the matrix accepts."""

from __future__ import annotations

from ck_matrix.model.matrix import AcceptedWarning, Matrix
from ck_matrix.review.check import spaces, table
from ck_matrix.review.check.findings import Finding, error

__all__ = ["check"]


def check(matrix: Matrix) -> list[Finding]:
    survey = spaces.Survey.of(matrix)
    findings = {finding for rule in table.CHECKS for finding in rule(matrix)}
    findings |= {finding for rule in spaces.CHECKS for finding in rule(survey)}
    by_check: dict[str, list[Finding]] = {}
    for finding in findings:
        by_check.setdefault(finding.check, []).append(finding)
    for accepted in matrix.accepted_warnings:
        subjects = _spellings(matrix, accepted)
        matching = [
            own for own in by_check.get(accepted.check, ()) if not accepted.about or own.about in subjects
        ]
        findings -= {finding for finding in matching if not finding.is_error}
        if all(finding.is_error for finding in matching):
            name = f"{accepted.check} {accepted.about}".strip()
            why = (
                "is an error, which cannot be accepted"
                if matching
                else "no longer occurs; remove it from here"
            )
            findings.add(
                error("stale-exception", name, f"the accepted warning {name} {why}", accepted.location)
            )
    return sorted(findings)


def _spellings(matrix: Matrix, accepted: AcceptedWarning) -> set[str]:
    return {accepted.about, *([matrix.op(accepted.about).name] if accepted.about in matrix.op_names else [])}
