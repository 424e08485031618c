"""Split a plan among machines that do not talk to each other, and join their results."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Sequence

from ck_matrix.errors import InputError
from ck_matrix.model.axes import Selector
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Target

__all__ = ["merge", "shard_of"]

Parts = Sequence[tuple[str, Results]]
"""Each with a name for messages."""


def shard_of(plan: Plan, selection: Selector, shard: tuple[int, int] | None) -> list[Target]:
    """Each cell's targets are dealt round the shards, so their sizes and their mix of ops are even."""
    selected = [target for target in plan.targets if selection.admits(target)]
    if plan.targets and not selected:
        raise InputError(f"no target of the plan has {selection}")
    if shard is None:
        return selected
    index, count = shard
    if not 1 <= index <= count:
        raise InputError(f"the shard {index}/{count} is not I/N with I from 1 to N")
    by_cell = sorted(selected, key=lambda target: (target.cell.get(plan.device_axis) or "", target.cell))
    dealt = set(by_cell[index - 1 :: count])
    return [target for target in selected if target in dealt]


def merge(plan: Plan, parts: Parts) -> Results:
    """Join parts that tested one state of the code, and that between them have each target of `plan` once."""
    _check_one_run(plan, parts)
    by_id: dict[str, Result] = {}
    owners: dict[str, str] = {}
    for name, part in parts:
        for result in part.results:
            if (target_id := result.target.id) in by_id:
                raise InputError(f"{owners[target_id]} and {name} overlap: both have {target_id}")
            by_id[target_id], owners[target_id] = result, name
    _check_no_shard_is_missing(parts)
    if absent := [target.id for target in plan.targets if target.id not in by_id]:
        raise InputError(f"no part has {len(absent):,} of the plan's targets, such as {absent[0]}")

    runs = [part for _, part in parts]
    stops = [f"{name}: {part.stopped}" for name, part in parts if part.stopped]
    return dataclasses.replace(
        runs[0],
        run_id=hashlib.sha256(" ".join(sorted(run.run_id for run in runs)).encode()).hexdigest()[:32],
        started=min(run.started for run in runs),
        results=tuple(by_id[target.id] for target in plan.targets),
        only="",
        shard=None,
        stopped="; ".join(stops) or None,
        interrupted=any(run.interrupted for run in runs),
        uncommitted=any(run.uncommitted for run in runs),
        # One runner may only build, for a GPU that nobody has. That does not excuse the others.
        settings=dataclasses.replace(
            runs[0].settings, build_only=all(run.settings.build_only for run in runs)
        ),
    )


def _check_one_run(plan: Plan, parts: Parts) -> None:
    first_name, first = parts[0]
    first_of_filter: dict[str, tuple[str, Results]] = {}
    for name, part in parts:
        if part.plan_id != plan.id:
            raise InputError(f"{name} is a run of another plan than {first_name}")
        if part.commit != first.commit:
            raise InputError(f"{name} tested commit {part.commit}, and {first_name} tested {first.commit}")
        # Shards of one filter are dealt the same kinds of target, so their machines must be alike too.
        for other_name, other in (parts[0], first_of_filter.setdefault(part.only, (name, part))):
            is_alike = other.only == part.only and bool(other.results and part.results)
            if (
                part.code
                and other.code
                and (difference := other.code.difference(part.code, same_machines=is_alike))
            ):
                raise InputError(f"{other_name} and {name} are not one run: {difference}")


def _check_no_shard_is_missing(parts: Parts) -> None:
    present = {(part.only, *(part.shard or (1, 1))) for _, part in parts}
    missing = []
    for only, count in sorted({(only, count) for only, _, count in present}):
        for index in range(1, count + 1):
            if (only, index, count) not in present:
                missing.append(f"{only} {index}/{count}".strip())
    if missing:
        raise InputError(f"missing shards: {', '.join(missing[:20])}")
