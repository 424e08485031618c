"""JUnit XML: a suite for each op, a case for each target."""

from __future__ import annotations

import re
import xml.etree.ElementTree as ElementTree
from collections import defaultdict
from typing import Any

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from ck_matrix.model.results import Result, Results

__all__ = ["junit_xml", "printable"]

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_NOT_XML = re.compile("[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def printable(text: str) -> str:
    """Without colours, and without the characters that XML cannot hold."""
    return _NOT_XML.sub("\ufffd", _TERMINAL_CODES.sub("", text).replace("\r\n", "\n"))


def junit_xml(results: Results) -> bytes:
    by_op: defaultdict[str, list[TestCase]] = defaultdict(list)
    for result in results.results:
        by_op[result.target.cell.op].append(_case(results, result))
    suites = []
    for op, cases in sorted(by_op.items()):
        suite = TestSuite(printable(op))
        suite.timestamp = results.started[:19]
        if results.stopped:
            suite.add_property("partial", printable(results.stopped))
        suite.add_testcases(cases)
        suites.append(suite)
    report: Any = JUnitXml(printable(f"{results.backend} {results.tier} {results.date}"))
    for suite in suites:
        report.append(suite)
    report.update_statistics()
    document: bytes = ElementTree.tostring(report._elem, "utf-8", xml_declaration=True)
    return document


def _case(results: Results, result: Result) -> TestCase:
    case = TestCase(printable(result.target.id), printable(result.target.cell.op), round(result.seconds, 3))
    if result.status == "passed":
        case.system_out = printable(f"ran on {result.ran_on}{', after failing once' if result.flaky else ''}")
        return case
    message = {
        "built": "built, with nowhere to run",
        "known-failure": f"known failure {result.known_failure}: {result.error}",
        "unexpected-pass": f"passed, though {result.known_failure} says that it fails",
    }.get(result.status, result.error)
    kind: Any = Skipped
    if result.failed or result.status == "unexpected-pass":
        kind = Error if result.status in ("crashed", "timed-out") else Failure
    outcome = kind(printable(message), result.status)
    if kind is not Skipped:
        outcome.text = printable(f"{results.repeat_command(result.target)}\n{result.log}")
    case.result = [outcome]
    return case
