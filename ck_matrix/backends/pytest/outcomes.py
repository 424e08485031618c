"""What pytest's reports on one case come to."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence

import pytest

from ck_matrix.backends.devices import DEVICE_FAULT
from ck_matrix.backends.protocol import Verdict
from ck_matrix.model.results import Status

__all__ = ["complaint", "verdict_of", "why_no_gpu"]

_LONGEST_ERROR = 2000


def verdict_of(reports: Sequence[pytest.TestReport]) -> Verdict:
    """`reports` are those of the set-up, the call, any subtests, and the tear-down.

    | pytest says | status |
    | failed | `wrong`, or `crashed` after a device fault |
    | error, in a fixture | `crashed` |
    | xfailed; xpassed with `strict` | `known-failure`; `unexpected-pass` |
    """
    seconds = sum(report.duration for report in reports)
    # An expected failure can leave the device as broken as any other.
    is_tainted = any(DEVICE_FAULT.search(_crash_message(report)) for report in reports)

    def verdict(status: Status, error: str = "", log: str = "") -> Verdict:
        return Verdict(status, error[:_LONGEST_ERROR], log=log, seconds=seconds, spares_worker=not is_tainted)

    for report in reports:
        if report.failed:
            error = complaint(report)
            log = "\n".join(
                [report.longreprtext, *(f"--- {title}\n{text}" for title, text in report.sections)]
            )
            if report.when in ("setup", "teardown"):
                return verdict("crashed", f"{report.when} error: {error}", log)
            if error.startswith("[XPASS(strict)]"):
                return verdict("unexpected-pass", error)
            # Under xdist, a worker that died gets a report of no phase.
            return verdict("wrong" if report.when == "call" and not is_tainted else "crashed", error, log)
    # Subtests report before the test that holds them, so the last word is the test's own.
    deciding = [report for report in reports if report.when != "teardown"]
    if deciding and deciding[-1].skipped:
        if hasattr(deciding[-1], "wasxfail"):
            return verdict("known-failure", deciding[-1].wasxfail)
        return verdict("skipped", complaint(deciding[-1]))
    if not deciding or deciding[-1].when != "call":
        return verdict("crashed", "pytest never called the test")
    return verdict("passed")


def complaint(report: pytest.TestReport | pytest.CollectReport) -> str:
    """The exception, or the reason for a skip."""
    if isinstance(report.longrepr, tuple | list):
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    marked = re.findall(r"^E +(.+)", report.longreprtext, re.MULTILINE)
    return _crash_message(report) or (marked[-1] if marked else report.longreprtext.strip())


def _crash_message(report: pytest.TestReport | pytest.CollectReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message) if crash else ""


def why_no_gpu() -> str:
    """Why the tests of this process use no GPU, even if the machine has one. Nothing if they may.

    Many suites fall back to the CPU without a word, and their passes must not verify a GPU.
    """
    if os.environ.get("TRITON_INTERPRET", "0") != "0":
        return "TRITON_INTERPRET is set, so no kernel runs on the GPU"
    torch = sys.modules.get("torch")
    if torch and not torch.cuda.is_available():
        return f"PyTorch {torch.__version__} sees no GPU"
    return ""
