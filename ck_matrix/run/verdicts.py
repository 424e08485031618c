"""What a fresh result means, given the known failures and an earlier attempt."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ck_matrix.model.results import Result
from ck_matrix.model.spaces import KnownFailure

__all__ = ["after_retry", "against_known"]


def against_known(result: Result, known: Sequence[KnownFailure]) -> Result:
    for failure in known:
        if result.status in failure.statuses:
            return dataclasses.replace(result, status="known-failure", known_failure=failure.name)
    for failure in known:
        if result.status == "passed" or (result.status == "built" and failure.statuses == {"build-failed"}):
            return dataclasses.replace(result, status="unexpected-pass", known_failure=failure.name)
    return result


def after_retry(result: Result, earlier: Result | None) -> Result:
    """A pass on a retry is flaky, unless what went into the build has changed since."""
    if earlier is None:
        return result
    attempt = earlier.attempts + 1
    runs = (*earlier.runs, *(dataclasses.replace(run, attempt=attempt) for run in result.runs))
    is_same_build = result.build_id.startswith(earlier.build_id)
    recovered = result.status == "passed" or (result.status == "built" and not earlier.runs)
    if result.status == "built" and earlier.runs:  # with nowhere to run, the retry proves nothing
        return earlier
    return dataclasses.replace(result, attempts=attempt, runs=runs, flaky=recovered and is_same_build)
