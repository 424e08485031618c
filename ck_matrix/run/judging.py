"""What an outcome means, given a target's expectations, its known failures and an earlier attempt."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ck_matrix.backends.protocol import Built, Device, Verdict
from ck_matrix.model.results import FAILURES, STATUSES, XFAIL, Attempt, Result, worst
from ck_matrix.model.signatures import signature_of
from ck_matrix.model.spaces import KnownFailure
from ck_matrix.model.targets import Expectation, Job, Target

__all__ = ["after_retry", "against_known", "result_of_run", "unmet_expectations"]

_SPEEDS = frozenset({"latency_ms", "tflops", "bandwidth_gbs"})


def unmet_expectations(expectations: Sequence[Expectation], built: Built, folder: Path) -> str:
    """What the build fails to show. Evidence that the back end did not give counts as missing."""
    code = None
    needs_code = any(expectation.contains or expectation.lacks for expectation in expectations)
    if needs_code and built.assembly and (folder / built.assembly).is_file():
        # An empty listing lacks everything, and would so meet every `lacks`.
        code = (folder / built.assembly).read_text("utf-8", "replace").strip() or None
    lines = []
    for expectation in expectations:
        for miss in _misses(expectation, code, built.facts.get("spills")):
            lines.append(f"expectation {expectation.name}: {miss}. {expectation.reason}")
    return "\n".join(lines)


def _misses(expectation: Expectation, code: str | None, spills: int | None) -> Iterator[str]:
    if code is None:
        if expectation.contains or expectation.lacks:
            yield "the build gave no machine code to look at"
    else:
        if expectation.contains and not re.search(expectation.contains, code, re.MULTILINE):
            yield f"nothing in the machine code matches {expectation.contains}"
        if expectation.lacks and (found := re.search(expectation.lacks, code, re.MULTILINE)):
            yield f"the machine code has {found[0].strip()}"
    if expectation.max_spills is not None:
        if spills is None:
            yield "the build gave no count of spills"
        elif spills > expectation.max_spills:
            yield f"{spills} registers spill, and {expectation.max_spills} may"


def result_of_run(built: Result, job: Job, verdicts: Mapping[int, Verdict], device: Device) -> Result:
    """A target's status is that of its worst problem."""
    status = worst(verdict.status for verdict in verdicts.values())
    deciding, runs, logs = None, [], []
    differences: dict[str, None] = {}
    warnings: dict[str, None] = {}
    for place, verdict in sorted(verdicts.items()):
        metrics = {name: float(value) for name, value in verdict.metrics.items() if math.isfinite(value)}
        seconds = verdict.seconds or 0.0
        runs.append(Attempt(job.problems[place].name, verdict.status, 1, verdict.error, seconds, metrics))
        differences.update(dict.fromkeys(verdict.differences))
        warnings.update(dict.fromkeys(verdict.warnings))
        for name in _SPEEDS.intersection(verdict.metrics):
            # Zero may be a latency that was rounded, if a throughput stands beside it.
            if not 0 < verdict.metrics[name] < math.inf and not (
                verdict.metrics[name] == 0 < metrics.get("tflops", 0)
            ):
                warnings[f"the metric {name} is not a positive number"] = None
        if verdict.status == status and deciding is None:
            deciding = verdict
        # Beside a known failure, it is another problem's log that will be wanted.
        if verdict.log and (verdict is deciding or job.tries_every_problem):
            logs.append(verdict.log)
    assert deciding
    return dataclasses.replace(
        built,
        status=status,
        ran_on=device.name,
        verified=status == "passed" and device.arch == job.device,
        error=deciding.error,
        log="\n".join(logs),
        runs=tuple(runs),
        differences=tuple(differences),
        not_run_cause="test" if status == "skipped" else None,
        ended_by_signal=next((verdict.signal for verdict in verdicts.values() if verdict.signal), None),
        run_warnings=tuple(warnings),
        run_objections=tuple(objection for verdict in verdicts.values() for objection in verdict.objections),
        known_failure=XFAIL if status in ("known-failure", "unexpected-pass") else None,
    )


def against_known(result: Result, known: Sequence[KnownFailure]) -> Result:
    """A target is a known failure only if each of its failing problems fails in a known way."""
    if not known:
        return result
    if not result.failed:
        for failure in known:
            is_mended_build = result.status == "built" and failure.statuses == {"build-failed"}
            if result.status == "passed" or is_mended_build:
                return dataclasses.replace(result, status="unexpected-pass", known_failure=failure.name)
        return result
    outcomes = [run for run in result.runs if run.status in FAILURES]
    outcomes = outcomes or [Attempt("", result.status, error=result.error)]  # the build failed
    outcomes.sort(key=lambda outcome: -STATUSES.index(outcome.status))
    names = []
    for outcome in outcomes:
        name = next((failure.name for failure in known if _covers(failure, result.target, outcome)), None)
        if name is None:  # the worst of the new failures stands for the target, not the known one beside it
            return dataclasses.replace(result, status=outcome.status, error=outcome.error)
        names.append(name)
    return dataclasses.replace(result, status="known-failure", known_failure=names[0])


def _covers(failure: KnownFailure, target: Target, outcome: Attempt) -> bool:
    if outcome.status not in failure.statuses:
        return False
    return not failure.signatures or signature_of(target, outcome.status, outcome.error) in failure.signatures


def after_retry(result: Result, earlier: Result | None) -> Result:
    """A run has one state of the code, so a pass on a retry can only be flakiness."""
    if earlier is None:
        return result
    if result.status == "skipped" or (result.status == "built" and earlier.runs):
        return earlier  # a retry that ran nothing proves nothing
    if not (result.failed or result.verified) and earlier.ran_on not in (None, result.ran_on):
        return earlier  # nor does a pass on the interpreter clear a failure on the GPU
    attempt = earlier.attempts + 1
    runs = (*earlier.runs, *(dataclasses.replace(run, attempt=attempt) for run in result.runs))
    return dataclasses.replace(
        result, attempts=attempt, runs=runs, flaky=result.status in ("passed", "built")
    )
