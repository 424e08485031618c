"""Split a plan among machines that do not talk to each other, and join their results."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Sequence

from ck_matrix.errors import InputError
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.model.targets import Target

__all__ = ["merge", "shard_of"]


def shard_of(plan: Plan, shard: tuple[int, int] | None) -> list[Target]:
    """Each cell's targets are dealt round the shards, so their sizes and their mix of ops are even."""
    index, count = shard or (1, 1)
    by_cell = sorted(plan.targets, key=lambda target: (target.cell.get(plan.device_axis) or "", target.cell))
    own = set(by_cell[index - 1 :: count])
    return [target for target in plan.targets if target in own]


def merge(plan: Plan, parts: Sequence[tuple[str, Results]]) -> Results:
    """Join every shard of `plan`. Each comes with what messages should call it."""
    count = (parts[0][1].shard or (1, 1))[1]
    seen: dict[int, str] = {}
    for name, part in parts:
        index, own_count = part.shard or (1, 1)
        if part.plan_id != plan.id:
            raise InputError(f"{name} is a run of another plan than {parts[0][0]}")
        if own_count != count:
            raise InputError(f"{name} is one of {own_count} shards, and {parts[0][0]} is one of {count}")
        if part.commit != parts[0][1].commit:
            raise InputError(
                f"{name} tested commit {part.commit}, and {parts[0][0]} tested {parts[0][1].commit}"
            )
        if index in seen:
            raise InputError(f"{seen[index]} and {name} are both shard {index}/{count}")
        seen[index] = name
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in seen]:
        raise InputError(f"missing shards: {', '.join(missing[:20])}")
    by_id = {result.target.id: result for _, part in parts for result in part.results}
    if absent := [target.id for target in plan.targets if target.id not in by_id]:
        raise InputError(f"no shard has a result for {absent[0]}")
    stops = [f"{name}: {part.stopped}" for name, part in parts if part.stopped]
    return dataclasses.replace(
        parts[0][1],
        run_id=hashlib.sha256(" ".join(sorted(part.run_id for _, part in parts)).encode()).hexdigest()[:32],
        started=min(part.started for _, part in parts),
        results=tuple(by_id[target.id] for target in plan.targets),
        shard=None,
        stopped="; ".join(stops) or None,
    )
