"""Split a plan among machines that do not talk to each other, and join their results."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Sequence

from ck_matrix.errors import InputError
from ck_matrix.model.axes import Selector
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.model.targets import Target

__all__ = ["merge", "shard_of"]


def shard_of(plan: Plan, selection: Selector, shard: tuple[int, int] | None) -> list[Target]:
    """Each cell's targets are dealt round the shards, so their sizes and their mix of ops are even."""
    index, count = shard or (1, 1)
    by_cell = [target for target in plan.targets if selection.matches(target.cell)]
    if plan.targets and not by_cell:
        raise InputError(f"no target of the plan has {selection}")
    by_cell.sort(key=lambda target: (target.cell.get(plan.device_axis) or "", target.cell))
    own = set(by_cell[index - 1 :: count])
    return [target for target in plan.targets if target in own]


def merge(plan: Plan, parts: Sequence[tuple[str, Results]]) -> Results:
    """Join parts that between them have each target of `plan` once. Each comes with a name for messages."""
    first_name, first = parts[0]
    owners: dict[str, str] = {}
    for name, part in parts:
        if part.plan_id != plan.id:
            raise InputError(f"{name} is a run of another plan than {first_name}")
        if part.commit != first.commit:
            raise InputError(f"{name} tested commit {part.commit}, and {first_name} tested {first.commit}")
        if twice := next((one.target.id for one in part.results if one.target.id in owners), None):
            raise InputError(f"{owners[twice]} and {name} overlap: both have {twice}")
        owners |= {one.target.id: name for one in part.results}
    present = {(part.only, *(part.shard or (1, 1))) for _, part in parts}
    whole = {(only, index, count) for only, _, count in present for index in range(1, count + 1)}
    if missing := [f"{only} {index}/{count}".strip() for only, index, count in sorted(whole - present)]:
        raise InputError(f"missing shards: {', '.join(missing[:20])}")
    if absent := [target.id for target in plan.targets if target.id not in owners]:
        raise InputError(f"no part has {len(absent):,} of the plan's targets, such as {absent[0]}")
    by_id = {result.target.id: result for _, part in parts for result in part.results}
    stops = [f"{name}: {part.stopped}" for name, part in parts if part.stopped]
    return dataclasses.replace(
        first,
        run_id=hashlib.sha256(" ".join(sorted(part.run_id for _, part in parts)).encode()).hexdigest()[:32],
        started=min(part.started for _, part in parts),
        results=tuple(by_id[target.id] for target in plan.targets),
        only="",
        shard=None,
        stopped="; ".join(stops) or None,
    )
