"""What follows a run: its record in the history, and its reports."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ck_matrix.errors import InputError
from ck_matrix.history.file import add_run, reading
from ck_matrix.history.report import run_history
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.overview import fastest_by_problem
from ck_matrix.reports.write import write_findings, write_results
from ck_matrix.resolve.targets import Resolver
from ck_matrix.triage.grouping import triage

__all__ = ["report"]


def report(
    resolver: Resolver,
    plan: Plan,
    results: Results,
    folder: Path,
    history: Path | None,
    seconds: float | None = None,
    parts: Sequence[str] = (),
) -> Findings:
    """Whatever becomes of the history, even Ctrl-C while it is locked, the run gets its reports."""
    fastest = fastest_by_problem(results)
    write_results(results, fastest, folder)
    findings = Findings(results, triage(resolver, results.results), fastest=fastest)
    try:
        if history:
            try:
                add_run(history, resolver, plan, results, seconds, parts)
            except InputError as error:  # a history that cannot be written may still be read
                findings = dataclasses.replace(findings, history_error=f"The run is not recorded: {error}")
            with reading(history, results.backend) as store:
                findings = dataclasses.replace(findings, history=run_history(store, resolver, results))
    except InputError as error:
        findings = dataclasses.replace(findings, history_error=f"No word from the history: {error}")
    finally:
        write_findings(resolver.matrix, plan, findings, folder)
    return findings
