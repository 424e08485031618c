"""What both the terminal and `summary.md` say about a run, as plain text."""

from __future__ import annotations

from collections import Counter, defaultdict

from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Cell
from ck_matrix.render.text import count, table

__all__ = ["best_by_problem", "by_op", "evidence", "headline"]


def headline(results: Results) -> str:
    counts = ", ".join(f"{number:,} {status}" for status, number in results.counts.items())
    shard = " in shard {}/{}".format(*results.shard) if results.shard else ""
    only = f" with {results.only}" if results.only else ""
    line = f"{count(len(results.results), 'target')}{only}{shard}: {counts or 'nothing to do'}."
    if flaky := sum(result.flaky for result in results.results):
        line += f" {flaky:,} of them flaky."
    return f"Partial run, because {results.stopped}. {line}" if results.partial else line


def evidence(results: Results) -> list[str]:
    """Where targets ran, and so what their passes prove."""
    axis = results.device_axis or "cell"
    passes = Counter((one.verified, one.ran_on) for one in results.results if one.status == "passed")
    lines = [
        f"{number:,} verified on {place}."
        if verified
        else f"{number:,} built for their {axis} and checked on {place}, which does not verify them."
        for (verified, place), number in sorted(passes.items(), reverse=True)
    ]
    built = [one for one in results.results if one.status == "built"]
    for why, number in Counter(one.not_run for one in built).items():
        devices = {one.target.cell.get(results.device_axis) for one in built if one.not_run == why}
        listed = ", ".join(sorted(filter(None, devices)))
        lines.append(f"{number:,} built{listed and f' for {listed}'} and not run{why and f': {why}'}.")
    skips = Counter(one.error for one in results.results if one.status == "skipped")
    lines += [f"{number:,} skipped. {why}" for why, number in skips.most_common(8)]
    differences = Counter(text for one in results.results for text in one.differences)
    lines += [f"{number:,} ran with a difference: {text}." for text, number in differences.most_common(8)]
    tried = [one for one in results.results if one.status != "skipped"]
    cached = sum(one.cached for one in tried)
    return [*lines, f"{len(tried) - cached:,} compiled, {cached:,} from the cache."]


def by_op(results: Results, markdown: bool) -> str:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for result in results.results:
        counts[result.target.cell.op][result.status] += 1
    statuses = list(results.counts)
    rows = [
        [op, own.total(), *(own[status] or "" for status in statuses)] for op, own in sorted(counts.items())
    ]
    return table(["op", "targets", *statuses], rows, markdown)


def best_by_problem(results: Results) -> list[tuple[Result, str, dict[str, float], int]]:
    """By cell, problem and device: the fastest pass, the problem, its metrics, and how many ran."""
    timed: defaultdict[tuple[Cell, str, str | None], list[tuple[Result, dict[str, float]]]] = defaultdict(
        list
    )
    for result in results.results:
        for run in result.runs if result.status == "passed" else ():
            if run.status == "passed" and "latency_ms" in run.metrics:
                timed[result.target.cell, run.problem, result.ran_on].append((result, dict(run.metrics)))
    best = []
    for (_, problem, _), rivals in sorted(timed.items(), key=lambda item: item[0][:2]):
        # Some executables round latency to two decimals, so throughput tells apart what latency cannot.
        result, metrics = min(rivals, key=lambda rival: (rival[1]["latency_ms"], -rival[1].get("tflops", 0)))
        best.append((result, problem, metrics, len(rivals)))
    return best
