"""Judge a run by what it printed. CK's programs exit 0 on wrong numbers and on refused problems.

A pass needs positive evidence. Whatever is not recognised counts as `crashed`.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from ck_matrix.backends.process import Finished
from ck_matrix.backends.protocol import Verdict
from ck_matrix.model.targets import Scalar

__all__ = ["judge_benchmark", "judge_gtest", "judge_sweep", "judge_worker"]

_CORRECT = re.compile(r"^The verification result is:correct\s*$", re.MULTILINE)
_WRONG = re.compile(r"The verification result is:fail|Verification failed")
_GAVE_UP = re.compile(r"^Benchmark failed: (.*)", re.MULTILINE)
_BAD_SIZES = re.compile(r"^Error: (.*(?:divisible|multiple of|positive).*)", re.MULTILINE)
_UNSUPPORTED = re.compile(r"not supported|unsupported|multiple of|divisible", re.IGNORECASE)
_METRICS = {"latency(ms)": "latency_ms", "tflops(TFlops)": "tflops", "bandwidth(GB/s)": "bandwidth_gbs"}
_TOO_LONG = "too much of it to be judged"
_LONGEST_MESSAGE = 400


def judge_benchmark(finished: Finished, sizes: Mapping[str, Scalar]) -> Verdict:
    """Judge a GEMM executable that was given `sizes`, `-verify=1` and `-json_output=true`."""
    output = finished.output
    # This comes first: grouped ops print a verdict for each group, and one failure outweighs all else.
    if _WRONG.search(output):
        detail = re.search(r"^max err: .*", output, re.MULTILINE)
        return Verdict("wrong", f"CK's verification failed{f': {detail[0]}' if detail else ''}")
    if finished.code == 1 and (rejected := _BAD_SIZES.search(output)):
        return Verdict("refused", rejected[1])
    # Most ops catch the exception and exit 0. mx_gemm throws it on, and exits 1.
    if finished.code in (0, 1) and (gave_up := _GAVE_UP.search(output)):
        return _after_exception(gave_up[1])
    if finished.code:
        return _crashed(finished)
    # A failure could stand in the part that was not kept.
    if finished.clipped:
        return _unrecognised(_TOO_LONG)
    if not _CORRECT.search(output):
        return _unrecognised("no verification result")

    try:
        report = _json_report(finished.stdout or output)
        metrics = _finite({name: report["perf_result"][key] for key, name in _METRICS.items()})
        # Not every op reports its sizes.
        reported_sizes = {key: report["problem"].get(key, size) for key, size in sizes.items()}
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return _unrecognised("no JSON result")
    # An op that does not know a size's flag may fall back to its default problem.
    for key, size in sizes.items():
        if str(reported_sizes[key]) != str(size):
            return _unrecognised(f"the result is for another problem, {reported_sizes}")
    return Verdict("passed", metrics=metrics)


def judge_gtest(finished: Finished) -> Verdict:
    """Judge a GoogleTest program."""
    output = finished.output
    # An exception fails the test too, so it is looked for first. It does not mean wrong numbers.
    if thrown := re.search(r'C\+\+ exception with description "(.*)', output):
        return _after_exception(thrown[1].partition('" thrown in')[0])
    if failed := re.search(r"^\[  FAILED  \] ([^\s,]+)", output, re.MULTILINE):
        return Verdict("wrong", f"{failed[1]} failed")
    if finished.code:
        return _crashed(finished)
    if skipped := re.search(r"^\[  SKIPPED \] (\S+)", output, re.MULTILINE):
        return Verdict("refused", f"{skipped[1]} was skipped")
    if not re.search(r"^\[  PASSED  \] [1-9]", output, re.MULTILINE):
        return _unrecognised("no test passed")
    return Verdict("passed")


def judge_sweep(finished: Finished, report: Any, max_err: float) -> Verdict:
    """Judge the fmha driver by its JSON report, from which it drops the kernels that did not launch.

    The driver's `PASS` is not enough. For 8-bit types it allows an error of 16 on outputs between 0 and 1, so
    a kernel that writes zeros passes. Each row must also be within `max_err`.
    """
    wrong, unverified = [], []
    try:
        rows = report["results"]
        launches = report["metadata"]["num_kernels"] * report["metadata"]["num_problems"]
        is_complete = len(rows) >= max(launches, 1)
        for row in rows:
            if row["status"] == "FAIL":
                wrong.append(row["kernel"])
            elif row["status"] != "PASS" or "max_err" not in row:
                unverified.append(row["kernel"])
            elif not row["max_err"] <= max_err:  # written this way round for NaN
                wrong.append(f"{row['kernel']}: max_err is {row['max_err']:g}, above {max_err:g}")
        fastest = max(rows, key=lambda row: float(row["tflops"]), default={"latency_ms": 0, "tflops": 0})
        metrics = _finite({"latency_ms": fastest["latency_ms"], "tflops": fastest["tflops"]})
    except (KeyError, TypeError, ValueError):
        return _crashed(finished) if finished.code else _unrecognised("no JSON report")

    if wrong:
        return Verdict("wrong", f"{len(wrong)} of {len(rows)} results are wrong, first {wrong[0]}")
    if finished.code:
        return _crashed(finished)
    if unverified:
        return _unrecognised(f"{unverified[0]} was not verified")
    if not is_complete:
        return Verdict("refused", f"only {len(rows)} of {launches} launches gave a result")
    return Verdict("passed", metrics=metrics)


def judge_worker(finished: Finished, kernel: str, tolerance: float, refusals: Collection[int]) -> Verdict:
    """Judge a worker of the dispatcher by its line of JSON. `ok` says only that the kernel ran."""
    if finished.code:
        return _crashed(finished)
    if finished.clipped:
        return _unrecognised(_TOO_LONG)
    try:
        # One request gets one answer. Anything else fails to unpack.
        (line,) = re.findall(r'^\{"idx": .*', finished.output, re.MULTILINE)
        answer = json.loads(line)
        if answer["kernel"] != kernel:
            return _unrecognised(f"the result is for another kernel, {answer['kernel']}")
        if answer["ok"] is not True:
            status = re.fullmatch(r"kernel returned status (-?\d+)", answer["error"])
            is_refusal = status is not None and int(status[1]) in refusals
            return Verdict("refused" if is_refusal else "crashed", answer["error"][:_LONGEST_MESSAGE])
        if "verified" not in answer:
            return _unrecognised("no verification result")
        # The figure is checked too, in case a worker ignores the tolerance that it was given.
        if answer["verified"] is not True or not answer["max_rel"] <= tolerance:
            return Verdict("wrong", f"max_rel is {answer['max_rel']:.3g}, and the tolerance {tolerance:g}")
        return Verdict("passed", metrics=_finite({"latency_ms": answer["ms"], "tflops": answer["tflops"]}))
    except (KeyError, RecursionError, TypeError, ValueError):
        return _unrecognised("no JSON result")


def _json_report(output: str) -> Any:
    """The JSON object whose brace stands alone on a line. A time of zero makes C++ print `inf`."""
    text = f"\n{output}".partition("\n{\n")[2]
    return json.JSONDecoder().raw_decode("{" + re.sub(r"(?<=: )-?(?:inf|nan)\b", "NaN", text))[0]


def _finite(figures: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in figures.items() if math.isfinite(value)}


def _after_exception(message: str) -> Verdict:
    return Verdict(
        "refused" if _UNSUPPORTED.search(message) else "crashed", message.strip()[:_LONGEST_MESSAGE]
    )


def _crashed(finished: Finished) -> Verdict:
    return Verdict("crashed", str(finished), signal=finished.signal)


def _unrecognised(cause: str) -> Verdict:
    return Verdict("crashed", f"unrecognised output: {cause}")
