"""A comparison as text, as a pull-request comment and as JSON."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ck_matrix.commits.comparison import ComparedSide, Comparison, StatusPair
from ck_matrix.commits.speed import MISS_CHANCE, Ratio, SpeedVerdict
from ck_matrix.model.results import Result
from ck_matrix.render.text import code, count, escape, table
from ck_matrix.text import printable
from ck_matrix.triage.conditions import in_words
from ck_matrix.triage.groups import message_of

__all__ = ["comparison_json", "comparison_text", "headline"]

FORMAT = 1
_MOST_ITEMS = 10
_MOST_OPS = 50

Item = tuple[str, Sequence[str]]
"""A sentence, and lines that are shown under it as code."""


def headline(comparison: Comparison) -> str:
    if not comparison.has_evidence:
        return "Nothing could be compared: no target ran well on both sides."
    failures, fixes = len(comparison.having("new-failure")), len(comparison.having("fixed"))
    parts = [count(failures, "new failure") if failures else "no new failure"]
    if fixes:
        parts.append(f"{fixes:,} fixed")
    if flaky := len(comparison.having("flaky")):
        parts.append(f"{flaky:,} flaky")

    slower = {series.target for series in comparison.series_that_are("slower")}
    if slower:
        parts.append(f"{count(len(slower), 'target')} slower")
    elif comparison.is_slower:
        parts.append(f"{count(len(comparison.ops_that_are('slower')), 'op')} slower")
    elif not comparison.series:
        parts.append("speed not judged")
    elif unsettled := len(comparison.series_that_are("unsettled")):
        parts.append(f"speed unsettled in {unsettled:,} of {count(len(comparison.series), 'timed problem')}")
    else:
        parts.append("no slowdown")
    judged = len(comparison.statuses) - len(comparison.having("not-judged"))
    return f"{count(judged, 'target')} compared: {in_words(parts)}."


def comparison_text(comparison: Comparison, *, markdown: bool) -> str:
    """In a terminal the verdict comes last, where it stays in view. In a comment it comes first."""
    sections = {
        "New failures": _listed(_new_failures(comparison), markdown),
        "Slower": _listed(_speed_changes(comparison, "slower"), markdown),
        "Fixed": _listed(_by_message(comparison.having("fixed")), markdown),
        "Faster": _listed(_speed_changes(comparison, "faster"), markdown),
        "Flaky": _listed(_by_message(comparison.having("flaky")), markdown),
        "Failing on both sides": _listed(_by_message(comparison.having("still-failing")), markdown),
        "Speed by op": _op_table(comparison, markdown),
        "Not judged": _listed(_not_judged(comparison), markdown),
        "Notes": _listed([(note, []) for note in comparison.notes], markdown),
    }
    title = f"{_side(comparison.head)} against {_side(comparison.base)}"
    parts = [f"## {escape(title)}", f"**{escape(headline(comparison))}**"] if markdown else [title]
    for heading, text in sections.items():
        if text:
            parts.append(f"### {heading}\n\n{text}" if markdown else f"{heading}:\n{text}")
    if not markdown:
        parts.append(headline(comparison))
    return printable("\n\n".join(parts))


def _side(side: ComparedSide) -> str:
    if not side.commit or side.commit.startswith(side.name):
        return side.name[:10] if side.commit else side.name
    return f"{side.name} ({side.commit[:10]})"


def _listed(items: Sequence[Item], markdown: bool) -> str:
    if len(items) > _MOST_ITEMS:
        items = [*items[:_MOST_ITEMS], (f"And {len(items) - _MOST_ITEMS:,} more, which the JSON lists.", [])]
    lines = []
    for sentence, details in items:
        lines.append(f"- {escape(sentence)}" if markdown else f"  {sentence}")
        for detail in details:
            lines.append(f"  - {code(detail)}" if markdown else f"    {detail}")
    return "\n".join(lines)


def _new_failures(comparison: Comparison) -> list[Item]:
    items: list[Item] = []
    for group in comparison.failure_groups():
        items.append((f"{group.tally}: {group.finding}", [group.message, group.failures[0].target.id]))
    return items


def _speed_changes(comparison: Comparison, verdict: SpeedVerdict) -> list[Item]:
    items: list[Item] = []
    for change in comparison.speed_changes(verdict):
        targets = count(len({series.target for series in change.members}), "target")
        condition = f" with {change.condition}" if change.condition.clauses else ""
        most = change.members[0]
        example = f"{most.target.id} at {most.problem}" if most.problem else most.target.id
        items.append((f"{targets}{condition}: {change.ratio}", [f"{most.ratio.value:.3f}× in {example}"]))
    # Many small changes can add up to a sure one, though none of them is sure alone.
    moved_ops = {series.target.cell.op for series in comparison.series_that_are(verdict)}
    for op in comparison.ops_that_are(verdict):
        if op.op not in moved_ops:
            items.append((f"{op.op} as a whole: {op.ratio}", []))
    return items


def _by_message(pairs: Sequence[StatusPair]) -> list[Item]:
    """An item for each pair of statuses, with one real message."""
    by_statuses: dict[tuple[str, str], list[StatusPair]] = {}
    for pair in pairs:
        by_statuses.setdefault((pair.base.status, pair.head.status), []).append(pair)
    items: list[Item] = []
    for (before, after), alike in by_statuses.items():
        example = alike[0].head if alike[0].head.error else alike[0].base
        sentence = f"{count(len(alike), 'target')}: {before} on the base, {after} on the head"
        items.append((sentence, [message_of(example), example.target.id]))
    return items


def _op_table(comparison: Comparison, markdown: bool) -> str:
    if not comparison.ops:
        return ""
    rows = []
    for op in sorted(comparison.ops, key=lambda op: -op.ratio.value)[:_MOST_OPS]:
        interval = f"{op.ratio.low:.3f} to {op.ratio.high:.3f}"
        rows.append(
            [op.op, op.series, f"{op.ratio.value:.3f}", interval, op.ratio.verdict(comparison.threshold)]
        )
    listing = table(["op", "timed problems", "time ratio", "interval", "verdict"], rows, markdown)
    legend = (
        f"A ratio is the head's time over the base's. All intervals hold together with {1 - MISS_CHANCE:.0%} "
        f"confidence. A change counts from {100 * comparison.threshold:g}%."
    )
    return f"{listing}\n\n{legend}"


def _not_judged(comparison: Comparison) -> list[Item]:
    reasons: Counter[str] = Counter()
    examples = {}
    for pair in comparison.having("not-judged"):
        reason = f"{_how_far(pair.base)} on the base, {_how_far(pair.head)} on the head"
        reasons[reason] += 1
        examples[reason] = pair.head.target.id
    items: list[Item] = []
    for reason, number in reasons.most_common():
        items.append((f"{count(number, 'target')}: {reason}", [examples[reason]]))

    only_built = sum(pair.head.status == "built" for pair in comparison.having("unchanged"))
    if only_built:
        items.append((f"{count(only_built, 'target')} built on both sides, and ran on neither.", []))
    timed = {series.target for series in comparison.series}
    untimed = 0
    for pair in comparison.having("unchanged"):
        untimed += pair.head.was_executed and pair.head.target not in timed
    if untimed:
        items.append((f"Speed of {count(untimed, 'target')}: the two sides have no timing in common.", []))
    if unsettled := comparison.series_that_are("unsettled"):
        worst = max(unsettled, key=lambda series: series.ratio.value)
        sentence = f"Speed of {count(len(unsettled), 'timed problem')}: the interval is too wide."
        items.append((sentence, [f"{worst.ratio} in {worst.target.id} {worst.problem}".rstrip()]))
    return items


def _how_far(result: Result) -> str:
    if result.status == "skipped" and result.not_run_cause != "test":
        return {"outdated": "not in the matrix", "stopped": "not reached"}.get(
            result.not_run_cause or "", "not planned"
        )
    return f"{result.status} ({result.ran_on})" if result.ran_on else result.status


def comparison_json(comparison: Comparison) -> str:
    def speed(ratio: Ratio) -> dict[str, Any]:
        verdict = ratio.verdict(comparison.threshold)
        return {"ratio": ratio.value, "interval": [ratio.low, ratio.high], "verdict": verdict}

    def statuses(pairs: Sequence[StatusPair]) -> list[dict[str, Any]]:
        records = []
        for pair in pairs:
            sides = {"base": pair.base.status, "head": pair.head.status}
            records.append({"id": pair.head.target.id, **sides, "error": pair.head.error or pair.base.error})
        return records

    def changes(verdict: SpeedVerdict) -> list[dict[str, Any]]:
        records = []
        for change in comparison.speed_changes(verdict):
            ids = list(dict.fromkeys(series.target.id for series in change.members))
            records.append({"condition": change.condition.record(), **speed(change.ratio), "targets": ids})
        return records

    timings = []
    for series in comparison.series:
        subject = {"id": series.target.id, "problem": series.problem, "metric": series.timings[0].metric}
        _, base, head = zip(*series.timings, strict=True)
        timings.append({**subject, **speed(series.ratio), "base": base, "head": head})
    record = {
        "format": FORMAT,
        "base": dataclasses.asdict(comparison.base),
        "head": dataclasses.asdict(comparison.head),
        "ok": comparison.ok,
        "summary": headline(comparison),
        "threshold": comparison.threshold,
        "rounds": comparison.rounds,
        "new_failures": statuses(comparison.having("new-failure")),
        "failure_groups": [group.record() for group in comparison.failure_groups()],
        "fixed": statuses(comparison.having("fixed")),
        "flaky": statuses(comparison.having("flaky")),
        "still_failing": statuses(comparison.having("still-failing")),
        "not_judged": statuses(comparison.having("not-judged")),
        "slower": changes("slower"),
        "faster": changes("faster"),
        "ops": [{"op": op.op, "timed_problems": op.series, **speed(op.ratio)} for op in comparison.ops],
        "timings": timings,
        "notes": list(comparison.notes),
    }
    return json.dumps(record, indent=1)
