"""The results that the HTML page lists one by one."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Cell

__all__ = ["MOST_FINDINGS", "Finding", "findings"]

MOST_FINDINGS = 500
"""Past this, cells take turns. `results.json` has them all."""

_MOST_LOGS = 100
_LOG_CHARACTERS = 2000
_ERROR_CHARACTERS = 400
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True, slots=True)
class Finding:
    result: Result
    status: str
    error: str
    log: str
    reason: str
    """That of the known failure that covers it."""
    command: str


def findings(matrix: Matrix, results: Results) -> tuple[list[Finding], int]:
    """Failures, then unexpected passes, flaky passes and known failures; and how many there are in all."""
    kinds: list[defaultdict[Cell, list[Result]]] = [defaultdict(list) for _ in range(4)]
    for one in results.results:
        tests = [one.failed, one.status == "unexpected-pass", one.flaky, one.status == "known-failure"]
        if any(tests):
            kinds[tests.index(True)][one.target.cell].append(one)
    in_turns = [
        one for cells in kinds for turn in itertools.zip_longest(*cells.values()) for one in turn if one
    ]
    listed = enumerate(in_turns[:MOST_FINDINGS])
    return [_finding(matrix, results, one, place < _MOST_LOGS) for place, one in listed], len(in_turns)


def _finding(matrix: Matrix, results: Results, result: Result, with_log: bool) -> Finding:
    known = matrix.known_failures.get(result.known_failure or "")
    error = result.error[:_ERROR_CHARACTERS] + "…" * (len(result.error) > _ERROR_CHARACTERS)
    log = "…" * (len(result.log) > _LOG_CHARACTERS) + result.log[-_LOG_CHARACTERS:] if with_log else ""
    return Finding(
        result,
        "flaky" if result.flaky and result.status == "passed" else result.status,
        _TERMINAL_CODES.sub("", error),
        _TERMINAL_CODES.sub("", log).strip(),
        f"{result.known_failure}: {known.reason}" if known else "",
        results.repeat_command(result.target),
    )
