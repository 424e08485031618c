"""Judging a run by what it printed. CK's programs exit 0 on wrong numbers and on refused problems.

A pass needs positive evidence. Whatever is not recognised counts as `crashed`.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from ck_matrix.backends.process import Finished
from ck_matrix.backends.protocol import Verdict
from ck_matrix.model.targets import Scalar

__all__ = ["judge_benchmark", "judge_gtest", "judge_sweep"]

_CORRECT = re.compile(r"^The verification result is:correct\s*$", re.MULTILINE)
_WRONG = re.compile(r"The verification result is:fail|Verification failed")
_GAVE_UP = re.compile(r"^Benchmark failed: (.*)", re.MULTILINE)
_BAD_SIZES = re.compile(r"^Error: (.*(?:divisible|multiple of|positive).*)", re.MULTILINE)
_UNSUPPORTED = re.compile(r"not supported|unsupported|multiple of|divisible", re.IGNORECASE)
_METRICS = {"latency(ms)": "latency_ms", "tflops(TFlops)": "tflops", "bandwidth(GB/s)": "bandwidth_gbs"}


def judge_benchmark(finished: Finished, sizes: Mapping[str, Scalar]) -> Verdict:
    """Judge a GEMM executable that was given `sizes`, `-verify=1` and `-json_output=true`."""
    if _WRONG.search(finished.output):
        detail = re.search(r"^max err: .*", finished.output, re.MULTILINE)
        return Verdict("wrong", f"CK's verification failed{f': {detail[0]}' if detail else ''}")
    if finished.code == 1 and (rejected := _BAD_SIZES.search(finished.output)):
        return Verdict("refused", rejected[1])
    if finished.code:
        return Verdict("crashed", str(finished))
    if gave_up := _GAVE_UP.search(finished.output):
        return _stopped(gave_up[1])
    if finished.clipped:
        return _unrecognised("too much of it to be judged")
    if not _CORRECT.search(finished.output):
        return _unrecognised("no verification result")
    try:
        report = _report(finished.output)
        figures = {ours: report["perf_result"][theirs] for theirs, ours in _METRICS.items()}
        ran = {key: report["problem"].get(key, size) for key, size in sizes.items()}
        metrics = _finite(figures)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return _unrecognised("no JSON result")
    if any(str(ran[key]) != str(size) for key, size in sizes.items()):
        return _unrecognised(f"the result is for another problem, {ran}")
    return Verdict("passed", metrics=metrics)


def judge_gtest(finished: Finished) -> Verdict:
    """Judge a GoogleTest program."""
    if thrown := re.search(r'C\+\+ exception with description "(.*)', finished.output):
        return _stopped(thrown[1].partition('" thrown in')[0])
    if failed := re.search(r"^\[  FAILED  \] ([^\s,]+)", finished.output, re.MULTILINE):
        return Verdict("wrong", f"{failed[1]} failed")
    if finished.code:
        return Verdict("crashed", str(finished))
    if skipped := re.search(r"^\[  SKIPPED \] (\S+)", finished.output, re.MULTILINE):
        return Verdict("refused", f"{skipped[1]} was skipped")
    if not re.search(r"^\[  PASSED  \] [1-9]", finished.output, re.MULTILINE):
        return _unrecognised("no test passed")
    return Verdict("passed")


def judge_sweep(finished: Finished, report: Any) -> Verdict:
    """Judge the fmha driver by its JSON report, from which it drops the kernels that did not launch."""
    try:
        expected = report["metadata"]["num_kernels"] * report["metadata"]["num_problems"]
        rows = report["results"]
        wrong = [row["kernel"] for row in rows if row["status"] == "FAIL"]
        unchecked = [row["kernel"] for row in rows if row["status"] != "PASS"]
        fastest = max(rows, key=lambda row: float(row["tflops"]), default={"latency_ms": 0, "tflops": 0})
        metrics = _finite({key: fastest[key] for key in ("latency_ms", "tflops")})
        missing = expected - len(rows)
    except (KeyError, TypeError, ValueError):
        return Verdict("crashed", str(finished)) if finished.code else _unrecognised("no JSON report")
    if wrong:
        return Verdict("wrong", f"{len(wrong)} of {len(rows)} results are wrong, first {wrong[0]}")
    if finished.code:
        return Verdict("crashed", str(finished))
    if unchecked:
        return _unrecognised(f"{unchecked[0]} was not verified")
    if missing > 0 or not rows:
        return Verdict("refused", f"only {len(rows)} of {expected} launches gave a result")
    return Verdict("passed", metrics=metrics)


def _report(output: str) -> Any:
    """The JSON object that starts on a line of its own. A time of zero makes C++ print `inf`."""
    text = f"\n{output}".partition("\n{\n")[2]
    return json.JSONDecoder().raw_decode("{" + re.sub(r"(?<=: )-?(?:inf|nan)\b", "NaN", text))[0]


def _finite(figures: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in figures.items() if math.isfinite(value)}


def _stopped(message: str) -> Verdict:
    return Verdict("refused" if _UNSUPPORTED.search(message) else "crashed", message.strip()[:400])


def _unrecognised(cause: str) -> Verdict:
    return Verdict("crashed", f"unrecognised output: {cause}")
