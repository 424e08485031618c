"""JUnit XML: a suite for each op, a case for each target.

It is written as text, a case at a time, because a tree of a large run's cases takes gigabytes. CI systems
refuse a large report whole, so logs are cut to fit, and at last the dullest cases are folded together.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from ck_matrix.model.results import Result, Results
from ck_matrix.text import count, printable

__all__ = ["MAX_JUNIT_BYTES", "junit_xml"]

MAX_JUNIT_BYTES = 29_000_000
"""GitLab's limit is 30 MB."""

_LONGEST_MESSAGE = 2000
_BYTES_FOR_A_SUITE = 4000
"""Set aside for its own tags and its folded cases."""
_IN_ATTRIBUTE = {'"': "&quot;", "\n": "&#10;", "\t": "&#9;"}


def junit_xml(results: Results) -> Iterator[bytes]:
    by_op: defaultdict[str, list[Result]] = defaultdict(list)
    for result in results.results:
        by_op[result.target.cell.op].append(result)
    cases = _cases_that_fit(results, MAX_JUNIT_BYTES - _BYTES_FOR_A_SUITE * (len(by_op) + 1))
    name, objections = f"{results.backend} {results.tier} {results.date}", results.objections
    if results.interrupted:
        objections.append(f"The run was interrupted: {results.stopped}.")
    yield b'<?xml version="1.0" encoding="utf-8"?>\n'
    yield f"<testsuites name={_quoted(name)} {_totals(results.results, len(objections))}>\n".encode()
    for op, members in sorted(by_op.items()):
        yield from _suite(results, op, members, cases)
    # A run can be red with no failed target, and a reader of this file alone must see that too.
    if objections:
        yield f'<testsuite name="the run" {_totals([], len(objections))}>\n'.encode()
        for objection in objections:
            yield _case(objection[:300], "the run", 0, f"<error message={_quoted(objection[:300])}/>")
        yield b"</testsuite>\n"
    yield b"</testsuites>\n"


def _suite(results: Results, op: str, members: Sequence[Result], cases: dict[str, bytes]) -> Iterator[bytes]:
    started = _quoted(results.started[:19])
    yield f"<testsuite name={_quoted(op)} {_totals(members)} timestamp={started}>\n".encode()
    if results.stopped:
        why = _quoted(results.stopped[:1000])
        yield f'<properties><property name="partial" value={why}/></properties>\n'.encode()
    folded: Counter[tuple[str, str]] = Counter()
    for result in members:
        if result.target.id in cases:
            yield cases[result.target.id]
        else:
            folded[result.status, _tag(result)] += 1
    for (status, tag), number in folded.items():
        outcome = f'<{tag} message="results.json lists them" type="{status}"/>' if tag else ""
        yield _case(f"{count(number, 'further target')}: {status}", op, 0, outcome)
    yield b"</testsuite>\n"


def _cases_that_fit(results: Results, room: int) -> dict[str, bytes]:
    """By id. Failures get room first, then the other targets, and what is left goes to the failures' logs."""
    red = [result for result in results.results if _tag(result) in ("failure", "error")]
    others = [result for result in results.results if _tag(result) not in ("failure", "error")]
    cases: dict[str, bytes] = {}
    for result in red + others:
        case = _case_of(results, result, "")
        if (room := room - len(case)) < 0:
            return cases
        cases[result.target.id] = case
    for place, result in enumerate(red):
        log, share = result.log, room // (len(red) - place)
        while len(case := _case_of(results, result, log)) - len(cases[result.target.id]) > share:
            log = log[-min(len(log) // 2, share) :] if share and len(log) > 1 else ""  # its end says most
        room -= len(case) - len(cases[result.target.id])
        cases[result.target.id] = case
    return cases


def _tag(result: Result) -> str:
    if result.status in ("crashed", "timed-out"):
        return "error"
    if result.failed or result.status == "unexpected-pass":
        return "failure"
    return "" if result.status == "passed" else "skipped"


def _case_of(results: Results, result: Result, log: str) -> bytes:
    if result.status == "passed":
        where = f"ran on {result.ran_on}{', after failing once' if result.flaky else ''}"
        outcome = f"<system-out>{escape(printable(where))}</system-out>"
    else:
        message = {
            "built": f"not run: {result.not_run or 'there was nowhere to run it'}",
            "known-failure": f"known failure {result.known_failure}: {result.error}",
            "unexpected-pass": f"passed, though {result.known_failure} says that it fails",
        }.get(result.status, result.error)
        tag = _tag(result)
        text = (
            "" if tag == "skipped" else escape(printable(f"{results.repeat_command(result.target)}\n{log}"))
        )
        outcome = (
            f'<{tag} message={_quoted(message[:_LONGEST_MESSAGE])} type="{result.status}">{text}</{tag}>'
        )
    return _case(result.target.id, result.target.cell.op, result.seconds, outcome)


def _case(name: str, op: str, seconds: float, outcome: str) -> bytes:
    attributes = f'name={_quoted(name)} classname={_quoted(op)} time="{seconds:.3f}"'
    return f"<testcase {attributes}>{outcome}</testcase>\n".encode()


def _totals(results: Sequence[Result], further_errors: int = 0) -> str:
    tags, seconds = Counter(map(_tag, results)), sum(result.seconds for result in results)
    tests, errors = len(results) + further_errors, tags["error"] + further_errors
    counts = f'failures="{tags["failure"]}" errors="{errors}" skipped="{tags["skipped"]}"'
    return f'tests="{tests}" {counts} time="{seconds:.3f}"'


def _quoted(text: str) -> str:
    return f'"{escape(printable(text), _IN_ATTRIBUTE)}"'
