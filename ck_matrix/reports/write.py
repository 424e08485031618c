"""Write every report of a run into its folder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ck_matrix.files import write_atomically
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.plan import Plan
from ck_matrix.model.records import dump_document
from ck_matrix.model.results import Results
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.junit import junit_xml
from ck_matrix.reports.overview import Fastest
from ck_matrix.reports.page_data import report_html
from ck_matrix.reports.summary import summary_markdown

__all__ = ["write_findings", "write_results"]


def write_results(results: Results, fastest_targets: Sequence[Fastest], folder: Path) -> None:
    """The reports that follow from the results alone."""
    results.save(folder / "results.json")
    write_atomically(folder / "junit.xml", junit_xml(results))
    best = []
    for fastest in fastest_targets:
        where = {"problem": fastest.run.problem, "ran_on": fastest.result.ran_on}
        figures = {"metrics": fastest.run.metrics, "out_of": fastest.rivals}
        best.append(fastest.result.target.record(results.axes) | where | figures)
    if best:
        write_atomically(folder / "best.json", dump_document({"format": 1}, "best", best))


def write_findings(matrix: Matrix, plan: Plan, findings: Findings, folder: Path) -> None:
    """The reports for people, which draw on triage and the history too."""
    write_atomically(folder / "summary.md", summary_markdown(matrix, plan, findings))
    write_atomically(folder / "report.html", report_html(matrix, plan, findings))
