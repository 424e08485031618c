"""Daily plans of spaces too large for every target to get its turn."""

import datetime
import itertools

import pytest

from ck_matrix import Plan, Project
from ck_matrix.sample.plan import make_plan
from ck_matrix.sample.request import PlanRequest, Priority
from tests.helpers import REPO, write_root
from tests.sample.checker import ids_of, params_of, tuples_of
from tests.sample.spaces import flags, no_two_neighbours, project_of

DAY = datetime.date(2027, 1, 2)
NARROW = {name: [0, 1, 2, 3] for name in "abcdef"}, "a + b != 3", "c <= d or e == 0"
WIDE = flags(24), *no_two_neighbours(8)


def days_until(day):
    return (datetime.date.fromisoformat(day) - DAY).days + 1


def valid_points(project):
    """For the wide space a part of them, which has every valid triple."""
    [count] = project.count().values()
    if count < 10_000:
        return params_of(project.targets())
    return params_of(project.sample("pairwise", strength=3, steps=0, seed=0).targets)


@pytest.mark.parametrize(
    ("space", "budget"), [(NARROW, 1), (WIDE, 3), (WIDE, 8)], ids=["narrow", "wide", "8"]
)
def test_any_days_in_a_row_keep_the_promise_even_if_priorities_take_every_free_slot(tmp_path, space, budget):
    project = project_of(tmp_path, *space)
    valid, [cell] = valid_points(project), project.cells()
    priorities = [Priority(cell, point, "failing") for point in valid[:budget]]

    def plan(day):
        date = DAY + datetime.timedelta(day)
        request = PlanRequest(project.matrix.tier("daily"), date=date, budget=budget, priorities=priorities)
        return make_plan(project.resolver(), request)

    first = plan(0)
    assert first.complete_by is None
    spans = {2: days_until(first.pairs_by), 3: days_until(first.triples_by)}
    days = [params_of(plan(day).targets) for day in range(spans[3] + 12)]
    for strength, start in itertools.product(spans, (0, 5, 11)):
        chosen = itertools.chain(*days[start : start + spans[strength]])
        assert tuples_of(chosen, valid, strength) == tuples_of(valid, valid, strength)


def test_the_bundled_plan_says_what_it_promises(cli):
    result = cli("sample", "--date", DAY, root=REPO)
    assert "At this budget every pair of each cell will have run by 2027-" in result.stderr
    assert "Not every target will." in result.stderr


def test_a_small_cell_keeps_its_rotation_beside_a_hopeless_one(tmp_path):
    spaces = {"huge": {"ops": "huge", "params": flags(30)}, "small": {"ops": "small", "params": flags(6)}}
    ops = {"huge": {}, "small": {}}
    project = Project.open(write_root(tmp_path, ops=ops, backends={"b": {}}, spaces=spaces))
    seen = set()
    for day in range(2 * 64 // 8):
        seen |= ids_of(project.sample(budget=16, seed=day).targets)
    assert ids_of(project.targets(where={"op": "small"})) <= seen


class TestAWideSpace:
    @pytest.fixture
    def project(self, tmp_path):
        return project_of(tmp_path, flags(90), *no_two_neighbours(60))

    def test_a_day_uses_its_budget_and_has_every_pair(self, project):
        plan = project.sample(budget=60, date=DAY)
        chosen = params_of(plan.targets)
        assert len(ids_of(plan.targets)) == 60
        assert len(tuples_of(chosen, chosen, 2)) == 4 * 90 * 89 // 2 - 59
        assert plan.coverage.pairs.fraction == 1

    def test_too_many_triples_are_not_promised(self, project):
        assert project.sample(budget=60, date=DAY).triples_by is None

    def test_the_free_slots_bring_other_targets_each_day(self, project):
        today, tomorrow = (project.sample(budget=400, seed=day).targets for day in (7, 8))
        assert len(ids_of(tomorrow) - ids_of(today)) >= 200

    def test_smoke_has_one_target(self, project):
        assert len(project.sample("smoke").targets) == 1

    def test_a_saved_plan_keeps_its_count_and_its_promise(self, project, tmp_path):
        plan = project.sample(budget=4, date=DAY)
        plan.save(tmp_path / "plan.json")
        assert plan.coverage.targets.valid > 2**64
        assert Plan.load(tmp_path / "plan.json") == plan


def test_a_space_with_too_many_values_for_any_table_still_wastes_no_slot(tmp_path):
    plan = project_of(tmp_path, {name: {"min": 1, "max": 200} for name in flags(24)}).sample(
        budget=20, seed=0
    )
    assert plan.coverage.pairs.covered > 0.99 * 20 * (24 * 23 // 2)
