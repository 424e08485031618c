"""Make plans."""

from __future__ import annotations

import dataclasses
import datetime
from collections.abc import Iterable
from pathlib import Path

from ck_matrix.api.history import history_path, request_with_history
from ck_matrix.api.workspace import Where, Workspace
from ck_matrix.errors import InputError
from ck_matrix.model.plan import NAMED_TIER, Plan
from ck_matrix.resolve.ids import parse_target

__all__ = ["plan_of", "sample"]


def sample(
    project: Workspace,
    tier: str = "daily",
    *,
    backend: str | None = None,
    where: Where | None = None,
    date: datetime.date | None = None,
    seed: int | None = None,
    budget: int | None = None,
    config: Path | str | None = None,
    strength: int | None = None,
    steps: int | None = None,
    since: str | None = None,
    history: bool = False,
    time_budget: float | None = None,
    history_file: Path | str | None = None,
) -> Plan:
    """Choose the targets of a tier. The same matrix, arguments and date (today in UTC) give the same plan.

    Only `history` and `time_budget`, which is in seconds, make the plan depend on earlier runs.
    """
    from ck_matrix.sample.plan import make_plan
    from ck_matrix.sample.request import PlanRequest, today

    resolver, chosen = project.resolver(backend, config), project.matrix.tier(tier)
    given: dict[str, object] = {"budget": budget, "strength": strength, "steps": steps, "since": since}
    given |= {"history": history or None, "time-budget": time_budget}
    methods = {
        "budget": ("weighted", "changed"),
        "strength": ("covering",),
        "steps": ("covering",),
        "since": ("changed",),
        "history": ("weighted",),
        "time-budget": ("weighted",),
    }
    for name, value in given.items():
        if value is not None and chosen.method not in methods[name]:
            raise InputError(f"--{name} has no meaning for the tier {chosen.name}")
    if (budget is not None and budget < 1) or strength not in (None, 2, 3):
        raise InputError("the budget is at least 1, and the strength is 2 or 3")
    request = PlanRequest(
        chosen, project.matrix.selector(where or {}), date or today(), seed, budget, strength, steps
    )
    if chosen.method == "changed":
        from ck_matrix.review.impact import changes_since

        request = dataclasses.replace(request, changes=changes_since(project.root, resolver, since))
    if history or time_budget is not None:
        path = history_path(project, history_file)
        request = request_with_history(path, resolver, request, history, time_budget)
    return make_plan(resolver, request)


def plan_of(project: Workspace, ids: Iterable[str], within: Plan | None = None) -> Plan:
    """A plan of just the named targets. `within` is the plan that they came from, whose config then holds."""
    from ck_matrix.sample.request import today

    known = {target.id: target for target in within.targets} if within else {}
    targets = tuple(dict.fromkeys(known.get(name) or parse_target(project.matrix, name) for name in ids))
    backends = {target.backend for target in targets}
    if len(backends) != 1:
        raise InputError("name one or more targets, all of one back end")
    matrix, config = project.matrix, within.config if within else None
    return Plan(
        backends.pop(),
        NAMED_TIER,
        today().isoformat(),
        0,
        tuple(matrix.axes),
        matrix.device_axis,
        targets,
        config=config,
    )
