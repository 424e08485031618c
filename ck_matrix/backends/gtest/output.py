"""Follow what a GoogleTest program prints, case by case."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass

from ck_matrix.backends.protocol import Verdict
from ck_matrix.model.results import Status
from ck_matrix.text import without_colour

__all__ = ["GtestOutput", "Progress", "failure_message"]

# A test may leave its last line unfinished, so a marker need not start one.
_MARKER = re.compile(r"\[ (RUN     |      OK| FAILED | SKIPPED) \] ([^\s,]+)")
_PLACE = re.compile(r".*: (Failure|Skipped)$")
_KEPT_LINES = 200


@dataclass(frozen=True, slots=True)
class Progress:
    name: str
    verdict: Verdict | None = None
    """None when the case has only begun."""


class GtestOutput:
    def __init__(self) -> None:
        self.current: str | None = None
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=_KEPT_LINES)

    @property
    def log(self) -> str:
        """What was printed since the last case began or ended."""
        return "\n".join([*self._first, *self._last])

    def feed(self, line: str) -> Progress | None:
        line = without_colour(line).rstrip()
        marker = _MARKER.search(line)
        # The summary at the end repeats the markers, but no case is under way then.
        if not marker or (marker[2] != self.current and (self.current or marker[1].strip() != "RUN")):
            (self._first if len(self._first) < _KEPT_LINES else self._last).append(line)
            return None
        word, name, log = marker[1].strip(), marker[2], f"{self.log}\n{line[: marker.start()]}".strip()
        self._first, self.current = [], name if word == "RUN" else None
        self._last.clear()
        if word == "RUN":
            return Progress(name)
        if word == "OK":
            return Progress(name, Verdict("passed"))
        if word == "SKIPPED":
            return Progress(name, Verdict("skipped", failure_message(log) or "GTEST_SKIP", log=log))
        status: Status = "crashed" if "C++ exception with description" in log else "wrong"
        return Progress(name, Verdict(status, failure_message(log) or "failed", log=log, spares_worker=True))


def failure_message(log: str) -> str:
    """The first assertion's message on one line, without the place that heads it."""
    lines = log.splitlines()
    start = next((number + 1 for number, line in enumerate(lines) if _PLACE.match(line)), 0)
    message = []
    for line in lines[start : start + 6]:
        if _PLACE.match(line):
            break
        message.append(line.strip())
    return " ".join(filter(None, message))[:400]
