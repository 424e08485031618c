"""`junit.xml` is accepted by CI systems, and is red when the run is."""

import dataclasses
from xml.etree import ElementTree

import pytest

from ck_matrix import Result, Results
from ck_matrix.model.targets import Cell, Target
from ck_matrix.reports.junit import junit_xml

CELL = Cell.of("gemm", {})
GITLABS_LIMIT = 30_000_000


def run_of(statuses, error="mismatch", log=""):
    results = []
    for number, status in enumerate(statuses):
        target = Target(f"command:gemm:n={number}", "command", CELL, {"n": number})
        results.append(Result(target, status, "host", error=error, log=log))
    return Results(
        "run", "plan", "command", "daily", "2027-01-02", "2027-01-02T00:00:00", (), None, tuple(results)
    )


def test_logs_are_cut_so_that_every_failure_keeps_its_case():
    # Escaping makes each of these characters five bytes long.
    report = b"".join(junit_xml(run_of(["wrong"] * 600, log="&" * 16_000 + "the end")))
    assert len(report) < GITLABS_LIMIT
    failures = ElementTree.fromstring(report).findall(".//failure")
    assert len(failures) == 600
    assert all(failure.text.endswith("the end") for failure in failures)


def test_cases_are_folded_where_even_their_messages_do_not_fit():
    report = b"".join(junit_xml(run_of(["passed"] * 10 + ["wrong"] * 3000, error='"' * 2000)))
    assert len(report) < GITLABS_LIMIT
    suites = ElementTree.fromstring(report)
    assert suites.get("failures") == "3000"
    listed = len(suites.findall(".//failure")) - 1
    assert suites.find(f".//testcase[@name='{3000 - listed:,} further targets: wrong']/failure") is not None


@pytest.mark.parametrize(
    ("status", "changes", "message"),
    [
        ("skipped", {}, "Nothing was executed."),
        (
            "passed",
            {"stopped": "it received SIGTERM", "interrupted": True},
            "The run was interrupted: it received SIGTERM.",
        ),
    ],
)
def test_a_red_run_with_no_failed_target_has_an_error(status, changes, message):
    report = ElementTree.fromstring(b"".join(junit_xml(dataclasses.replace(run_of([status]), **changes))))
    assert [error.get("message") for error in report.findall(".//error")] == [message]


def test_a_run_that_reached_its_time_limit_has_none():
    partial = dataclasses.replace(run_of(["passed", "skipped"]), stopped="the time limit was reached")
    assert ElementTree.fromstring(b"".join(junit_xml(partial))).get("errors") == "0"
