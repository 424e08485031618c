"""The outcome of a bisection, as text and as JSON."""

from __future__ import annotations

import dataclasses
import json

from ck_matrix.commits.bisection import Bisection
from ck_matrix.text import count, printable

__all__ = ["bisection_json", "bisection_text"]

FORMAT = 1
_MOST_SUSPECTS = 20


def bisection_text(bisection: Bisection) -> str:
    lines = [bisection.target.id]
    if failure := bisection.failure:
        flaky = " (flaky, so each commit ran more often)" if failure.is_flaky else ""
        lines.append(f"  {failure.signature}{flaky}")
    if slowdown := bisection.slowdown:
        problem = f" at {slowdown.problem}" if slowdown.problem else ""
        lines.append(f"  takes {slowdown.ratio:.3f}× the time{problem}")
    skipped = sum(tested.verdict == "skipped" for tested in bisection.tested)
    builds = count(bisection.builds, "build") + (
        f", and {count(skipped, 'commit')} skipped" if skipped else ""
    )
    lines += [f"  between {bisection.good[:10]} and {bisection.bad[:10]}, with {builds}", ""]

    if bisection.first_bad:
        lines.append("The first bad commit:")
    else:
        number = len(bisection.suspects)
        lines.append(f"The first bad commit is one of these {number:,}. Only the last could be judged.")
    details = {tested.commit: f"{tested.verdict}: {tested.detail}" for tested in bisection.tested}
    suspects = list(bisection.suspects.items())
    if len(suspects) > _MOST_SUSPECTS:
        lines.append(f"  ({count(len(suspects) - _MOST_SUSPECTS, 'older one')}, which the JSON lists)")
    for commit, subject in suspects[-_MOST_SUSPECTS:]:
        lines += [f"  {commit} {subject}", f"    {details.get(commit, 'not tested')}"]
    if not bisection.is_finished:
        lines.append(
            "It gave up after many skipped commits in a row. Repeat the command to try more of them."
        )
    return printable("\n".join(lines))


def bisection_json(bisection: Bisection) -> str:
    record = {
        "format": FORMAT,
        "first_bad": bisection.first_bad,
        "suspects": list(bisection.suspects),
        "target": bisection.target.id,
        "good": bisection.good,
        "bad": bisection.bad,
        "signature": bisection.failure.signature if bisection.failure else None,
        "flaky": bool(bisection.failure and bisection.failure.is_flaky),
        "slowdown": dataclasses.asdict(bisection.slowdown) if bisection.slowdown else None,
        "builds": bisection.builds,
        "finished": bisection.is_finished,
        "tested": list(map(dataclasses.asdict, bisection.tested)),
    }
    return json.dumps(record, indent=1)
