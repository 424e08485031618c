"""Make plans."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path

from ck_matrix.api.history import history_path, recorded_builds, request_with_history
from ck_matrix.api.workspace import Workspace
from ck_matrix.errors import InputError
from ck_matrix.model.plan import NAMED_TIER, Plan
from ck_matrix.resolve.ids import parse_target
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.plan import make_plan
from ck_matrix.sample.request import PlanRequest, today

__all__ = ["plan_of", "sample"]


_METHODS_OF_OPTION = {
    "budget": ("weighted", "changed"),
    "strength": ("covering",),
    "steps": ("covering",),
    "since": ("changed",),
    "history": ("weighted",),
    "time-budget": ("weighted",),
}


def sample(
    project: Workspace,
    resolver: Resolver,
    request: PlanRequest,
    since: str | None,
    settings: Mapping[str, str],
    history: bool,
    time_budget: float | None,
    history_file: Path | str | None,
) -> Plan:
    """Complete the request with what git and the history know, and hand it to the sampler."""
    given: dict[str, object] = {
        "budget": request.budget,
        "strength": request.strength,
        "steps": request.steps,
    }
    given |= {"since": since, "history": history or None, "time-budget": time_budget}
    for name, value in given.items():
        if value is not None and request.tier.method not in _METHODS_OF_OPTION[name]:
            raise InputError(f"--{name} has no meaning for the tier {request.tier.name}")
    if (request.budget is not None and request.budget < 1) or request.strength not in (None, 2, 3):
        raise InputError("the budget is at least 1, and the strength is 2 or 3")
    if request.selection.params:
        resolver = Resolver(resolver.matrix, resolver.backend, resolver.config, request.selection.params)

    if request.tier.method == "changed":
        from ck_matrix.drivers import checkout_under_test
        from ck_matrix.review.impact import edits_since, impact_of

        checkout = checkout_under_test(project.matrix.backends[resolver.backend].driver, settings)
        edits = edits_since(project.root, project.matrix, since, checkout)
        evidence = recorded_builds(history_path(project, history_file), resolver, edits.code_names.values())
        impact = impact_of(edits, resolver, evidence)
        plan = make_plan(resolver, dataclasses.replace(request, changes=impact.changes))
        return dataclasses.replace(
            plan,
            unplaced_files=impact.unplaced_files,
            unread_files=impact.unread_files,
            covers_checkout=bool(checkout),
        )
    if history or time_budget is not None:
        path = history_path(project, history_file)
        request = request_with_history(path, resolver, request, history, time_budget)
    return make_plan(resolver, request)


def plan_of(project: Workspace, ids: Iterable[str], within: Plan | None = None) -> Plan:
    """A plan of just the named targets. `within` is the plan that they came from, whose config then holds."""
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
