"""Which of the collected cases run. With no root, no plan and no reports, no matrix is loaded."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ck_matrix.errors import InputError
from ck_matrix.model.cases import Case
from ck_matrix.model.matrix import BUILT_IN_TIERS, Tier, find_tier
from ck_matrix.model.plan import Coverage, Plan, Share
from ck_matrix.sample.cases import CaseSample, default_budget, sample_cases
from ck_matrix.text import count

__all__ = ["Choice", "Request", "choose"]


@dataclass(frozen=True, slots=True)
class Request:
    folder: Path
    """pytest's rootdir."""
    root: Path | None
    """The root that has this suite's saved cases."""
    tier: str
    budget: int | None
    date: datetime.date
    plan: Path | None
    out: Path | None

    def check(self) -> None:
        if self.budget is not None and self.budget < 1:
            raise InputError("--matrix-budget is at least 1")
        if self.out:
            from ck_matrix.run.folder import refuse_foreign_files

            refuse_foreign_files(self.out)
        if self.plan:
            Plan.load(self.plan)
        elif self.budget is not None and self.find_tier().method not in ("weighted", "changed"):
            raise InputError(f"--matrix-budget has no meaning for the tier {self.tier}")
        elif self.find_tier().method == "changed" and not self.root:
            raise InputError(f"the tier {self.tier} needs a root; `ck-matrix init --pytest PATH` makes one")

    def find_tier(self) -> Tier:
        if self.root is None:
            return find_tier(BUILT_IN_TIERS, self.tier)
        from ck_matrix.plugin.suite import project_at

        return project_at(self.root).matrix.tier(self.tier)


@dataclass(slots=True)
class Choice:
    places: list[int]
    """Of the chosen cases among those collected."""
    description: list[str]
    objections: list[str] = field(default_factory=list)
    """Why the session must fail even if every case passes."""
    may_be_empty: bool = False
    node_ids: list[str] = field(default_factory=list)
    # What the reports need, if there are to be any.
    plan: Plan | None = None
    target_ids: list[str] = field(default_factory=list)
    collected: Sequence[Case] = ()

    @property
    def needs_results(self) -> bool:
        return self.plan is not None


def choose(request: Request, cases: Sequence[Case], offered: Mapping[int, bool], is_narrowed: bool) -> Choice:
    """`offered` has the places of the cases that pytest would run, and whether a mark skips each."""
    if not (request.root or request.plan or request.out) or not cases:
        return _sampled(request, request.find_tier(), cases, offered)[0]
    from ck_matrix.plugin.suite import SuiteMatrix

    suite = SuiteMatrix(request.root, request.folder, cases)
    targets = suite.targets_of(cases)
    objections = suite.staleness(cases, offered, is_narrowed)
    claimed = {place: is_skipped for place, is_skipped in offered.items() if targets[place]}

    tier = None if request.plan else request.find_tier()
    if tier and tier.method != "changed":
        choice, coverage, days = _sampled(
            request, tier, cases, claimed, suite.backend if request.root else None
        )
        plan = suite.plan_of(
            [targets[place] for place in choice.places], tier.name, request.date, coverage, days
        )
    else:
        whole = (
            Plan.load(request.plan) if request.plan else suite.plan_of_changes(request.tier, request.budget)
        )
        wanted = {target.id for target in whole.targets}
        places = [place for place in claimed if (target := targets[place]) and target.id in wanted]
        described = f"Chose {len(places):,} of {count(len(offered), 'case')}, from a plan of {len(wanted):,}."
        choice = Choice(places, [described], may_be_empty=not whole.targets)
        objections += suite.missing(whole)
        plan = suite.part_of(whole, [targets[place] for place in places])
    if unclaimed := len(offered) - len(claimed):
        choice.description.append(
            f"Left out {count(unclaimed, 'case')} that the matrix does not support here."
        )
    choice.objections, choice.plan = objections, plan
    choice.target_ids = [target.id for target in map(targets.__getitem__, choice.places) if target]
    choice.collected = () if request.root else cases
    return choice


def _sampled(
    request: Request,
    tier: Tier,
    cases: Sequence[Case],
    offered: Mapping[int, bool],
    backend: str | None = None,
) -> tuple[Choice, Coverage, int | None]:
    """A case that is marked to be skipped would waste its slot, and its values would pass for covered."""
    runnable = [place for place, is_skipped in offered.items() if not is_skipped]
    skipped = [place for place, is_skipped in offered.items() if is_skipped]
    pool = [cases[place] for place in runnable]
    budget = request.budget or (tier.budget_for(backend) if backend else default_budget(pool))
    day = (request.date - datetime.date(1970, 1, 1)).days
    sample = sample_cases(pool, tier.method, budget, day, tier.strength)
    places = [runnable[place] for place in sample.chosen]

    # Where there is room they are taken all the same, so that pytest lists them with their reasons.
    if tier.method == "all":
        shown = skipped
    elif tier.method == "weighted":
        shown = skipped[: budget - len(places)]
    else:
        seen = {case.test for case in pool}
        shown = list(
            {cases[place].test: place for place in skipped if cases[place].test not in seen}.values()
        )
    description = _describe(request, tier, sample, len(places) + len(shown), len(offered))
    if len(shown) < len(skipped):
        description.append(f"Left out {count(len(skipped) - len(shown), 'case')} marked to be skipped.")
    coverage = Coverage(targets=Share(len(places), len(runnable)), pairs=sample.pairs)
    return Choice(sorted(places + shown), description), coverage, sample.days


def _describe(request: Request, tier: Tier, sample: CaseSample, chosen: int, offered: int) -> list[str]:
    functions = f"{sample.functions.covered:,} of {count(sample.functions.valid, 'function')}"
    lines = [f"Chose {chosen:,} of {count(offered, 'case')}, in {functions} ({tier.name}, {request.date})."]
    shares = {"the values": sample.values, "the pairs of values": sample.pairs}
    if covered := " and ".join(f"{share} of {noun}" for noun, share in shares.items() if share.valid):
        lines.append(f"Within each function they cover {covered}.")
    if sample.days and sample.days > 1:
        lines.append(f"Run daily like this, every case is reached within {count(sample.days, 'day')}.")
    return lines
