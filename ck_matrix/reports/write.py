"""Write every report of a run into its folder."""

from __future__ import annotations

from pathlib import Path

from ck_matrix.files import write_atomically
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.plan import Plan
from ck_matrix.model.records import dump_document
from ck_matrix.model.results import Results
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.junit import junit_xml
from ck_matrix.reports.overview import best_by_problem
from ck_matrix.reports.page_data import report_html
from ck_matrix.reports.summary import summary_markdown

__all__ = ["remove_reports", "write_findings", "write_results"]

_REPORTS = ("results.json", "junit.xml", "summary.md", "best.json", "report.html")


def remove_reports(folder: Path) -> None:
    """Those of an earlier run would pass for this run's if it were killed."""
    for name in _REPORTS:
        (folder / name).unlink(missing_ok=True)


def write_results(results: Results, folder: Path) -> None:
    """The reports that follow from the results alone."""
    results.save(folder / "results.json")
    write_atomically(folder / "junit.xml", junit_xml(results))
    best = [
        {
            **one.target.record(results.axes),
            "problem": problem,
            "ran_on": one.ran_on,
            "metrics": own,
            "out_of": rivals,
        }
        for one, problem, own, rivals in best_by_problem(results)
    ]
    if best:
        write_atomically(folder / "best.json", dump_document({"format": 1}, "best", best))


def write_findings(matrix: Matrix, plan: Plan, findings: Findings, folder: Path) -> None:
    """The reports for people, which draw on triage and the history too."""
    write_atomically(folder / "summary.md", summary_markdown(matrix, plan, findings))
    write_atomically(folder / "report.html", report_html(matrix, plan, findings))
