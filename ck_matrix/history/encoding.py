"""What the store takes and gives: its records, and the packed arrays that hold results.

Arrays name text by the number of a *word*, and a target by its *row* in its cell's target table. That table
holds the `NAME=VALUE` words of each target's id, so a target keeps its past for as long as it keeps its id,
however the space around it is reordered or grows.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ck_matrix.model.results import Result
from ck_matrix.model.signatures import signature
from ck_matrix.model.targets import Cell, Scalar, Target, spell
from ck_matrix.resolve.points import FREE, Codes, Points

__all__ = [
    "PASSES",
    "TICKS",
    "Batch",
    "BatchRows",
    "FailureRow",
    "RecordedRun",
    "Rows",
    "Sighting",
    "Slowdown",
    "TargetOutcome",
    "UnjudgedOp",
    "decode_outcome",
    "decode_targets",
    "encode_batch",
    "extend_table",
    "has_timings",
    "id_words",
    "pack",
    "row_keys",
    "split_timing_word",
    "unpack",
]

Rows = NDArray[np.int32]

PASSES = ("passed", "unexpected-pass")
TICKS = 1024
"""A timing is stored as *slowness*: the logarithm of a time, in steps of 1/TICKS, which is 0.1%."""

# The sign turns a metric into slowness. Throughput is preferred, as some programs round latency coarsely.
_SIGNS = {"tflops": -1, "latency_ms": 1}
_PRINTED_STEPS = (1.0, 0.1, 0.01, 0.001)


@dataclass(frozen=True, slots=True)
class RecordedRun:
    position: int
    """Its place among the runs of its back end, from 0. Compare this, not times, to tell which came first."""
    number: int = field(compare=False)
    """Its key in the file, which grows in the order of recording."""
    run_id: str
    date: str
    """That of its plan."""
    started: str
    moment: str
    """`started`, but no later than when the run was recorded."""
    commit: str | None
    uncommitted: bool
    is_night: bool
    """Whether it ran a tier's sample, rather than named targets or a change under review."""
    pace: float | None = field(compare=False)
    """Seconds of work done in a second of the clock."""

    @property
    def is_provisional(self) -> bool:
        """Whether its code may never reach the branch that the nights test, and so vouches for nothing."""
        return self.uncommitted or not self.is_night

    def __str__(self) -> str:
        if not self.commit:
            return self.date
        return f"{self.date} ({self.commit[:10]}{' with uncommitted changes' if self.uncommitted else ''})"


@dataclass(frozen=True, slots=True)
class Sighting:
    run: RecordedRun
    place: str


@dataclass(frozen=True, slots=True)
class TargetOutcome:
    """What one run made of one target."""

    run: RecordedRun
    place: str
    """The device that it ran on, `interpreter`, or empty where nothing ran."""
    status: str
    verified: bool
    signature: str
    """Empty unless it failed."""
    timings: Mapping[str, Mapping[str, float]]
    """By problem, `tflops` or else `latency_ms`, to 0.1%."""


@dataclass(frozen=True, slots=True)
class Slowdown:
    op: str
    subject: str
    """The op, a cell, a target, or a target and a problem: the widest that slowed as a whole."""
    place: str
    timings: int
    change: float
    noise: float

    def __str__(self) -> str:
        timings = f"{self.timings:,} timings, " if self.timings > 1 else ""
        return f"{self.change:.0%} slower on {self.place} ({timings}noise {self.noise:.1%}): {self.subject}"


@dataclass(frozen=True, slots=True)
class UnjudgedOp:
    """An op that a night timed in one place, with too little past to tell a slowdown from noise."""

    op: str
    place: str
    earlier_runs: int
    """Those that timed some of the same targets there."""


class FailureRow(NamedTuple):
    key: int
    cell: Cell
    row: int
    place: str
    signature: str
    since: RecordedRun


class BatchRows(NamedTuple):
    """The outcomes or the timings of a stored batch."""

    run: RecordedRun
    cell: Cell
    place: str
    verified: bool
    """Whether passes in this batch were on the cell's own device."""
    rows: Rows


@dataclass(frozen=True, slots=True)
class Batch:
    """The results of one run in one cell and one place."""

    cell: Cell
    place: str
    outcomes: Rows
    """Columns: the target's row, the word of its status, and the word of its signature or 0."""
    timings: Rows
    """Columns: the target's row, the word of `PROBLEM METRIC`, and slowness."""
    passed: int
    verified: int
    failed: int
    compiled: int
    build_seconds: float
    run_seconds: float
    rounding: Sequence[float] = ()
    """For each timing, the fraction by which its last printed digit changes it. It is not stored."""


def encode_batch(results: Mapping[int, Result], word: Callable[[str], int]) -> Batch:
    """`results` are of one cell and one place, by their targets' rows. `word` gives a text its number."""
    outcomes, measured = [], []
    passed = verified = failed = compiled = 0
    build_seconds = run_seconds = 0.0
    for row, result in sorted(results.items()):  # in order, the rows compress best
        outcomes.append((row, word(result.status), word(signature(result)) if result.failed else 0))
        for problem, metric, value in _measurements(result):
            measured.append((row, word(f"{problem} {metric}"), _SIGNS[metric], value))
        passed += result.status in PASSES
        verified += result.verified
        failed += result.failed
        compiled += not result.cached
        build_seconds += result.build_seconds
        for attempt in result.runs:
            run_seconds += attempt.seconds

    rows, problems, signs, values = np.array(measured).reshape(-1, 4).T
    slowness = (signs * np.log(values) * TICKS).round()
    return Batch(
        cell=result.target.cell,
        place=result.ran_on or "",
        outcomes=np.array(outcomes, np.int32),
        timings=np.column_stack([rows, problems, slowness]).astype(np.int32),
        passed=passed,
        verified=verified,
        failed=failed,
        compiled=compiled,
        build_seconds=build_seconds,
        run_seconds=run_seconds,
        rounding=(_printed_step(values) / values).tolist(),
    )


def has_timings(results: Sequence[Result]) -> bool:
    return any(any(_measurements(result)) for result in results)


def _measurements(result: Result) -> Iterator[tuple[str, str, float]]:
    """The problem, metric and value of each timing. Only the last attempt of a pass has any."""
    if result.status not in PASSES:
        return
    for attempt in result.runs:
        if attempt.attempt != result.attempts:
            continue
        for metric in _SIGNS:
            value = attempt.metrics.get(metric, 0)
            if 0 < value < math.inf:
                yield attempt.problem, metric, value
                break


def _printed_step(values: NDArray[Any]) -> float:
    """The coarsest decimal step that all the values lie on, or 0 if they were not visibly rounded."""
    for step in _PRINTED_STEPS:
        if np.allclose(values, (values / step).round() * step, rtol=1e-9, atol=0):
            return step
    return 0


def decode_outcome(
    row: int, outcomes: BatchRows, timings: Rows, texts: Mapping[int, str]
) -> TargetOutcome | None:
    """What a batch holds about one target, if anything."""
    found = outcomes.rows[outcomes.rows[:, 0] == row].tolist()
    if not found:
        return None
    _, status_word, signature_word = found[0]
    metrics = {}
    for _, word, slowness in timings[timings[:, 0] == row].tolist():
        problem, metric = split_timing_word(texts[word])
        metrics[problem] = {metric: math.exp(_SIGNS[metric] * slowness / TICKS)}
    status = texts[status_word]
    verified = outcomes.verified and status in PASSES
    signature_text = texts[signature_word] if signature_word else ""
    return TargetOutcome(outcomes.run, outcomes.place, status, verified, signature_text, metrics)


def split_timing_word(text: str) -> tuple[str, str]:
    """The problem and the metric."""
    problem, _, metric = text.rpartition(" ")
    return problem, metric


def id_words(target: Target) -> list[str]:
    """The `NAME=VALUE` parts of its id."""
    tail = target.id.rpartition(":")[2]
    return tail.split(",") if "=" in tail else []


def extend_table(table: Rows, targets: Sequence[list[int]]) -> tuple[Rows, list[int]]:
    """A target table that has these targets, given by their words, and the row of each. Rows never move."""
    width = max(table.shape[1], *map(len, targets))
    widened = np.pad(table, [(0, 0), (0, width - table.shape[1])])
    given = np.array([words + [0] * (width - len(words)) for words in targets])
    row_by_key = dict(zip(row_keys(widened), range(len(table)), strict=True))
    rows = []
    for key in row_keys(given):
        rows.append(row_by_key.setdefault(key, len(row_by_key)))
    if len(row_by_key) == len(table):
        return table, rows
    return np.frombuffer(b"".join(row_by_key), "<i4").reshape(-1, width), rows


def decode_targets(
    table: Rows, texts: Mapping[int, str], points: Points, defaults: Mapping[str, Scalar]
) -> tuple[NDArray[np.bool_], Codes]:
    """Rows of a target table in today's space: which are valid, and the points of those."""
    if not points.count:
        return np.zeros(len(table), bool), points.encode([])
    column_and_code = {}
    for column, (name, values) in enumerate(points.params.items()):
        for code, value in enumerate(values):
            column_and_code[name, spell(value)] = column, code

    # Each distinct word is looked up once. Two spare columns take the words that set no parameter:
    # the zeros that pad a row, and words whose parameter or value the space has lost.
    padding, lost = len(points.params), len(points.params) + 1
    columns, codes = np.zeros((2, table.max(initial=0) + 1), np.intp)
    columns[0] = padding
    for word in (np.flatnonzero(np.bincount(table.ravel())[1:]) + 1).tolist():
        name, _, value = texts[word].partition("=")
        columns[word], codes[word] = column_and_code.get((name, unquote(value)), (lost, FREE))

    # An id leaves out a parameter that is at its default, so each point starts from the defaults.
    start = []
    for name in points.params:
        _, code = column_and_code.get((name, spell(defaults.get(name, ""))), (lost, FREE))
        start.append(code)
    decoded = np.tile([*start, 0, 0], (len(table), 1))
    row_starts = np.arange(len(table))[:, None] * decoded.shape[1]
    decoded.put(row_starts + columns.take(table), codes.take(table))
    is_valid = (decoded[:, lost] != FREE) & points.contains(decoded[:, :padding])
    return is_valid, decoded.compress(is_valid, axis=0)[:, :padding]


def row_keys(rows: NDArray[Any]) -> list[bytes]:
    """Each row as bytes, which a set or a dictionary can hold."""
    keys: list[bytes] = np.ascontiguousarray(rows, "<i4").view(f"V{4 * rows.shape[1]}").ravel().tolist()
    return keys


def pack(rows: ArrayLike) -> bytes:
    """The width, then the bytes of each column by significance: like bytes side by side compress well."""
    table = np.ascontiguousarray(rows, "<i4")
    return int(table.shape[1]).to_bytes(4, "little") + zlib.compress(table.view(np.uint8).T.tobytes(), 1)


def unpack(packed: bytes, width: int | None = None) -> Rows:
    """zlib's checksum guards the rows but not the width before them, so give `width` where it is known."""
    stored_width = int.from_bytes(packed[:4], "little")
    if width not in (None, stored_width):
        raise ValueError(f"an array has {stored_width} columns, not {width}")
    planes = np.frombuffer(zlib.decompress(packed[4:]), np.uint8).reshape(4 * stored_width, -1)
    return np.ascontiguousarray(planes.T).view("<i4")
