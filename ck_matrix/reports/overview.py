"""What both the terminal and `summary.md` say about a run, as plain text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ck_matrix.model.results import Attempt, Result, Results
from ck_matrix.model.targets import Cell
from ck_matrix.render.text import table
from ck_matrix.text import count

__all__ = ["Fastest", "by_op", "evidence", "fastest_by_problem", "headline", "tested_code"]

_MOST_OF_A_KIND = 8
_MOST_UNMATCHED = 20


def headline(results: Results) -> str:
    counts = ", ".join(f"{number:,} {status}" for status, number in results.counts.items())
    shard = " in shard {}/{}".format(*results.shard) if results.shard else ""
    only = f" with {results.only}" if results.only else ""
    line = f"{count(len(results.results), 'target')}{only}{shard}: {counts or 'nothing to do'}."
    if flaky := sum(result.flaky for result in results.results):
        line += f" {flaky:,} of them flaky."
    return f"Partial run, because {results.stopped}. {line}" if results.partial else line


def tested_code(results: Results) -> list[str]:
    """The commit, what differed from it, and the tools."""
    if results.commit is None:
        lines = ["The code is in no git repository, so no commit names it."]
    elif results.uncommitted:
        names = [name for name in results.code.files if not name.startswith("root:")] if results.code else []
        listed = f": {', '.join(names[:_MOST_OF_A_KIND])}" if names else ""
        more = " and others" if len(names) > _MOST_OF_A_KIND else ""
        lines = [f"Commit {results.commit}, with uncommitted changes{listed}{more}."]
    else:
        lines = [f"Commit {results.commit}."]
    tools = results.code.tools if results.code else {}
    return lines + [f"{name}: {version}" for name, version in tools.items()]


def evidence(results: Results) -> list[str]:
    """Where targets ran, and so what their passes prove."""
    return [
        *_passes(results),
        *_not_run(results),
        *_remarks(results),
        *_unmatched(results),
        *_builds(results),
    ]


def _passes(results: Results) -> Iterator[str]:
    passed = (result for result in results.results if result.status == "passed")
    kinds = Counter((result.verified, str(result.ran_on), result.has_build) for result in passed)
    for (is_verified, place, has_build), number in sorted(kinds.items(), reverse=True):
        built = f"built for their {results.device_axis or 'cell'} and " if has_build else ""
        if is_verified:
            yield f"{number:,} verified on {place}."
        else:
            yield f"{number:,} {built}checked on {place}, which does not verify them."


def _not_run(results: Results) -> Iterator[str]:
    built: defaultdict[tuple[str, bool], list[str | None]] = defaultdict(list)
    for result in results.results:
        if result.status == "built":
            built[result.not_run, result.has_build].append(result.target.cell.get(results.device_axis))
    for (why, has_build), devices in built.items():
        listed = ", ".join(sorted(filter(None, set(devices))))
        where = f" for {listed}" if listed else ""
        what = f"built{where} and not run" if has_build else f"planned{where} and not run"
        yield f"{len(devices):,} {what}{why and f': {why}'}."
    skips = Counter(result.error for result in results.results if result.status == "skipped")
    for why, number in skips.most_common(_MOST_OF_A_KIND):
        yield f"{number:,} skipped. {why}"


def _remarks(results: Results) -> Iterator[str]:
    differences: Counter[str] = Counter()
    warnings: Counter[str] = Counter()
    for result in results.results:
        if result.differences or result.run_warnings:
            differences.update(result.differences)
            warnings.update(result.run_warnings)
    for text, number in differences.most_common(_MOST_OF_A_KIND):
        yield f"{number:,} ran with a difference: {text}."
    for text, number in warnings.most_common(_MOST_OF_A_KIND):
        yield f"In {count(number, 'target')}, {text}."


def _unmatched(results: Results) -> Iterator[str]:
    for name, status in list(results.unmatched.items())[:_MOST_UNMATCHED]:
        yield f"No target matches {name} ({status})."
    if (more := len(results.unmatched) - _MOST_UNMATCHED) > 0:
        yield f"results.json lists {more:,} more that match no target."


def _builds(results: Results) -> Iterator[str]:
    reached = (result for result in results.results if result.not_run_cause not in ("stopped", "outdated"))
    cached = Counter(result.cached for result in reached if result.has_build)
    if cached:
        yield f"{cached[False]:,} compiled, {cached[True]:,} from the cache."


def by_op(results: Results, markdown: bool) -> str:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for result in results.results:
        counts[result.target.cell.op][result.status] += 1
    statuses, rows = list(results.counts), []
    for op, of_op in sorted(counts.items()):
        rows.append([op, of_op.total(), *(of_op[status] or "" for status in statuses)])
    return table(["op", "targets", *statuses], rows, markdown)


@dataclass(frozen=True, slots=True)
class Fastest:
    result: Result
    run: Attempt
    rivals: int
    """How many targets were timed at this problem, itself included."""


def fastest_by_problem(results: Results) -> list[Fastest]:
    """For each cell, problem and device. A time that is not a positive number is a fault, and never wins."""
    timed: defaultdict[Cell, defaultdict[tuple[str, str], list[tuple[Result, Attempt]]]]
    timed = defaultdict(lambda: defaultdict(list))
    for result in results.results:
        if result.status == "passed":
            of_cell = timed[result.target.cell]
            for run in result.runs:
                if run.attempt == result.attempts and _is_timed(run):
                    of_cell[run.problem, result.ran_on or ""].append((result, run))
    fastest = []
    for _, of_cell in sorted(timed.items()):
        for _, rivals in sorted(of_cell.items()):
            fastest.append(Fastest(*min(rivals, key=_slowness), len(rivals)))
    return fastest


def _is_timed(run: Attempt) -> bool:
    # Some programs round latency to two decimals. Beside a true throughput, a zero means "very fast".
    latency = run.metrics.get("latency_ms", -1)
    return latency > 0 or (latency == 0 and run.metrics.get("tflops", 0) > 0)


def _slowness(rival: tuple[Result, Attempt]) -> tuple[float, float]:
    metrics = rival[1].metrics
    return metrics["latency_ms"], -metrics.get("tflops", 0)
