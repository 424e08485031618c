import datetime
import itertools
import json
import math
import os
import random
import subprocess
import sys
from collections import Counter, defaultdict
from fractions import Fraction

import pytest

from ck_matrix import InputError, Plan, Project
from ck_matrix.model.targets import Cell
from ck_matrix.sample.budget import by_device_and_op, deal_slots, op_weights
from ck_matrix.sample.plan import make_plan
from ck_matrix.sample.request import PlanRequest, Priority
from ck_matrix.sample.rotation import Rotation
from tests.helpers import REPO, edit
from tests.sample.checker import ids_of, params_of, tuples_of
from tests.sample.spaces import flags, no_two_neighbours, project_of

DAY = datetime.date(2027, 1, 2)


@pytest.fixture(scope="module")
def project():
    return Project.open(REPO)


def test_the_bundled_day_has_64_targets_a_gfx_and_every_weighted_op(project):
    plan = project.sample(date=DAY)
    assert set(Counter(target.cell.get("gfx") for target in set(plan.targets)).values()) == {64}
    assert {target.cell.op for target in plan.targets} == set(project.matrix.weights)
    assert len(plan.targets) == 256


def test_a_small_share_still_reaches_every_value_of_every_axis(project):
    for day in range(4):
        plan = project.sample(where={"op": "gemm_universal", "gfx": "942"}, budget=5, seed=day)
        assert len({target.cell.get("dtype") for target in plan.targets}) == 4
        assert len({target.cell.get("layout") for target in plan.targets}) >= 3


def test_a_date_gives_the_same_bytes_anywhere():
    def plan(prefix, **environment):
        command = [*prefix, sys.executable, "-m", "ck_matrix", "--root", REPO, "sample", "--date", str(DAY)]
        return subprocess.run(command, env=os.environ | environment, capture_output=True, check=True).stdout

    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    first = plan(one_core, PYTHONHASHSEED="1", TZ="Pacific/Kiritimati", LC_ALL="C")
    assert plan([], PYTHONHASHSEED="2", TZ="America/Adak") == first


def test_the_next_date_gives_other_targets(project):
    today = project.sample(date=DAY)
    tomorrow = project.sample(date=DAY + datetime.timedelta(1))
    assert len(ids_of(today.targets) & ids_of(tomorrow.targets)) < 20


def test_a_plans_seed_stands_in_for_its_date(project):
    plan = project.sample(date=DAY)
    assert project.sample(seed=plan.seed).targets == plan.targets


def test_the_order_of_the_yaml_changes_no_choice(tiny):
    before = Project.open(tiny).sample(date=DAY).targets
    matrix = tiny / "matrix" / "matrix.yaml"
    edit(matrix, "[fits-register, unroll-needs-lanes]", "[unroll-needs-lanes, fits-register]")
    edit(matrix, "[1, 2, 4, 8]", "[8, 1, 4, 2]")
    edit(matrix, "values: [forward, backward]", "values: [backward, forward]")
    assert Project.open(tiny).sample(date=DAY).targets == before


@pytest.mark.parametrize("seed", range(60))
def test_the_budget_is_used_exactly_and_follows_the_weights(seed):
    rng = random.Random(seed)
    weights = {f"op{n}": Fraction(rng.randrange(1, 50), 100) for n in range(rng.randrange(1, 7))}
    ops, sizes = {}, {}
    for op in weights:
        ops[op] = {
            Cell.of(op, {"a": str(n)}): rng.choice([1, 3, 20, 500]) for n in range(rng.randrange(1, 5))
        }
        sizes |= ops[op]
    budget, day = rng.choice([1, 3, 10, 64, 700]), rng.randrange(-5, 30000)
    dealt = deal_slots(budget, weights, ops, day)
    dealt_next_day = deal_slots(budget, weights, ops, day + 1)
    used = Counter()
    for cell, slots in dealt.items():
        assert slots.mean > 0
        assert len(slots.today) <= sizes[cell]
        assert slots.today.stop == dealt_next_day[cell].today.start
        used[cell.op] += len(slots.today)
    assert used.total() == min(budget, sum(sizes.values()))
    # No op that could take more is a whole slot behind another, weight for weight.
    hungry = [op for op, cells in ops.items() if used[op] < sum(cells.values())]
    for op, other in itertools.product(hungry, ops):
        assert (used[op] + 1) / weights[op] >= (used[other] - 1) / weights[other]


def test_covers_every_pair_and_93_percent_of_triples_at_cks_share(project):
    where = {"op": "gemm_universal", "gfx": "942"}
    valid = defaultdict(list)
    for target in project.targets("ck", where):
        valid[target.cell].append(target.params)
    totals = {}
    for cell, points in list(valid.items())[::5]:
        totals[cell] = len(tuples_of(points, points, 2)), len(tuples_of(points, points, 3))
    triples = []
    for day in range(3):
        plan = project.sample(backend="ck", where=where, budget=560, date=DAY + datetime.timedelta(day))
        assert plan.coverage.pairs.fraction == 1
        triples.append(plan.coverage.triples.fraction)
        for cell, (all_pairs, all_triples) in totals.items():
            chosen = params_of(plan.targets, cell)
            assert len(chosen) == 35
            assert len(tuples_of(chosen, valid[cell], 2)) == all_pairs
            assert len(tuples_of(chosen, valid[cell], 3)) > 0.9 * all_triples
    assert sum(triples) / 3 >= 0.93


@pytest.mark.parametrize(("strength", "noun"), [(2, "pairs"), (3, "triples")])
def test_a_plan_states_its_own_coverage(tiny, strength, noun):
    project = Project.open(tiny)
    plan = project.sample(budget=20, date=DAY)
    covered = valid = 0
    for cell in project.cells():
        points = params_of(project.targets(), cell)
        covered += len(tuples_of(params_of(plan.targets, cell), points, strength))
        valid += len(tuples_of(points, points, strength))
    assert getattr(plan.coverage, noun).covered == covered
    assert getattr(plan.coverage, noun).valid == valid


def test_a_wide_plan_states_its_own_coverage(tmp_path):
    plan = project_of(tmp_path, flags(34), *no_two_neighbours(34)).sample(budget=6, date=DAY)
    chosen = params_of(plan.targets)
    both_values = [dict.fromkeys(flags(34), 0), dict.fromkeys(flags(34), 1)]
    assert plan.coverage.pairs.covered == len(tuples_of(chosen, both_values, 2))
    assert plan.coverage.triples.covered == len(tuples_of(chosen, both_values, 3))


@pytest.mark.parametrize("budget", [2, 5, 30, 100])
def test_real_plans_reach_every_target_by_the_stated_day_from_any_start(tiny, budget):
    project = Project.open(tiny)
    span = (datetime.date.fromisoformat(project.sample(budget=budget, date=DAY).complete_by) - DAY).days + 1
    plans = [project.sample(budget=budget, date=DAY + datetime.timedelta(day)) for day in range(span + 7)]
    assert {len(set(plan.targets)) for plan in plans} == {budget}
    for start in range(8):
        chosen = itertools.chain.from_iterable(plan.targets for plan in plans[start : start + span])
        assert set(chosen) == set(project.targets())


@pytest.mark.parametrize("budget", [8000, 64])
def test_every_ck_target_comes_within_twice_its_cells_lap(project, budget, monkeypatch):
    # At 64 a day some cells get less than one slot. Keep the rotation there, though it takes decades.
    monkeypatch.setattr("ck_matrix.sample.methods._LONGEST_LAP", math.inf)
    counts = {cell: count for cell, count in project.count("ck").items() if cell.op in project.matrix.weights}
    weights, resolver = op_weights(project.matrix), project.resolver("ck")
    ops = by_device_and_op(counts, "gfx")["gfx942"]
    dealt = deal_slots(budget, weights, ops, 20821)
    assert (min(slots.mean for slots in dealt.values()) < 1) == (budget == 64)
    # A real plan holds the rotation's picks for its slots, ...
    plan = set(project.sample(backend="ck", where={"gfx": "942"}, budget=budget, seed=20821).targets)
    for cell, slots in dealt.items():
        walk = Rotation(cell.id, counts[cell]).walk(slot // 2 for slot in slots.today if slot % 2 == 0)
        assert set(resolver.targets_at(cell, resolver.points(cell).nth(walk))) <= plan
    # ... and over the promised number of days those picks are all of the cell.
    for start, cell in itertools.product((0, 20821), dealt):
        days = 2 * math.ceil(counts[cell] / dealt[cell].mean)
        first_slot = deal_slots(budget, weights, ops, start)[cell].today.start
        end_slot = deal_slots(budget, weights, ops, start + days)[cell].today.start
        steps = range((first_slot + 1) // 2, (end_slot + 1) // 2)
        assert len(set(Rotation(cell.id, counts[cell]).walk(steps))) == counts[cell]


def test_thin_cells_cover_more_together_than_by_chance(project):
    where = {"op": "gemm_universal", "gfx": "942"}
    valid = [target.params for target in project.targets("ck", where | {"dtype": "fp16", "layout": "rcr"})]
    rng = random.Random(0)
    ours = project.sample("smoke", backend="ck", where=where | {"dtype": ["fp16", "bf16"]}, date=DAY).targets
    chance = max(len(tuples_of(rng.sample(valid, 8), valid, 2)) for _ in range(20))
    assert len(tuples_of([target.params for target in ours], valid, 2)) > chance


def test_any_prefix_is_a_fair_sample(project):
    targets = project.sample(backend="ck", budget=1000, date=DAY).targets
    whole = Counter((target.cell.op, target.cell.get("gfx")) for target in targets)
    for fraction in (0.1, 0.37):
        prefix = targets[: int(fraction * len(targets))]
        part = Counter((target.cell.op, target.cell.get("gfx")) for target in prefix)
        assert all(abs(part[key] - fraction * count) < 2 for key, count in whole.items())


def test_a_large_cell_still_gets_its_rare_pairs(tmp_path):
    params = {f"p{n}": list(range(4)) for n in range(10)} | {"free": [0, 1, 2]}
    rare = "p0 != 0 or " + " + ".join(f"p{n}" for n in range(1, 10)) + " == 0"
    plan = project_of(tmp_path, params, rare).sample(budget=80, date=DAY)
    assert plan.coverage.pairs.fraction == 1
    assert {target.params["free"] for target in plan.targets if target.params["p0"] == 0} == {0, 1, 2}


def test_wide_parameters_need_no_table_of_all_their_triples(tmp_path):
    plan = project_of(tmp_path, {name: {"min": 1, "max": 300} for name in "abc"}).sample(budget=40)
    assert plan.coverage.triples.covered == 40
    assert plan.coverage.triples.valid == 300**3


def test_priorities_lead_and_stay_inside_the_budget_and_off_the_rotation(tiny):
    project = Project.open(tiny)
    asked = [
        Priority(target.cell, target.params, "asked") for target in project.targets(where={"op": "norm"})
    ]
    stale = Priority(project.cells()[0], None, "stale")
    gone = Priority(asked[0].cell, {"lanes": 3}, "gone")
    request = PlanRequest(project.matrix.tier("daily"), date=DAY, priorities=[stale, gone, *asked])
    plan = make_plan(project.resolver(), request)
    assert len(set(plan.targets)) == 12
    assert {target.id for target in plan.targets[: len(plan.reasons)]} == set(plan.reasons)
    assert set(plan.reasons.values()) == {"asked", "stale"}
    assert len(set(plan.targets) & set(project.sample(date=DAY).targets)) >= 5


def test_smoke_has_every_cell(project):
    assert sorted(target.cell for target in project.sample("smoke").targets) == sorted(project.cells())


def test_weekly_has_every_target_once(tiny):
    project = Project.open(tiny)
    assert Counter(project.sample("weekly").targets) == Counter(project.targets())


def test_empty_cells_are_reported(cli):
    result = cli("sample", "--tier", "smoke", "--backend", "ck", "--op", "mx_gemm", root=REPO)
    assert "Supported cells with no valid target: mx_gemm (2)." in result.stderr
    assert [cell["gfx"] for cell in json.loads(result.stdout)["empty_cells"]] == ["gfx942", "gfx942"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": {"op": "fmha"}}, "none of the 9 selected cells has a weight, so the tier daily is empty"),
        ({"where": {"op": "softmax"}}, "no supported cell matches the selection"),
        (
            {"where": {"op": "mx_gemm", "gfx": "942"}, "backend": "ck"},
            "none of the 2 selected cells has a valid target",
        ),
        ({"tier": "dayly"}, "unknown tier 'dayly'; did you mean 'daily'"),
        ({"tier": "smoke", "budget": 5}, "--budget has no meaning for the tier smoke"),
    ],
)
def test_refuses(project, arguments, message):
    with pytest.raises(InputError, match=message):
        project.sample(**arguments)


def test_refuses_a_plan_past_the_limit(tmp_path):
    project = project_of(tmp_path, {name: {"min": 1, "max": 300} for name in "abc"})
    with pytest.raises(InputError, match="past the limit of 2,000,000 targets"):
        project.sample("weekly")


def test_a_saved_plan_loads_whole(project, tmp_path):
    plan = project.sample("smoke", backend="ck")
    plan.save(tmp_path / "plan.json")
    assert Plan.load(tmp_path / "plan.json").to_json() == plan.to_json()
