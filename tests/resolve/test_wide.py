"""Spaces too wide to list, and the two methods that hold linked parameters."""

import itertools
import math
import random

import numpy as np
import pytest

from ck_matrix import InputError
from ck_matrix.resolve.changes import added_points
from ck_matrix.resolve.diagram import DiagramFactor
from ck_matrix.resolve.ids import encode_ids
from ck_matrix.resolve.points import FREE, Points
from ck_matrix.resolve.solve import count_valid
from tests.sample.spaces import flags, no_two_neighbours, points_of, project_of, random_space


@pytest.fixture
def prefer_diagrams(monkeypatch):
    """Call it, and every group that rules link becomes a diagram, however small."""

    def switch():
        monkeypatch.setattr("ck_matrix.resolve.solve.keys_by_join", table_only_without_rules)
        monkeypatch.setattr("ck_matrix.resolve.solve._QUICK_JOIN", 0)
        count_valid.cache_clear()

    def table_only_without_rules(linked, limit):
        return None if linked.rules else np.arange(math.prod(linked.sizes.values()))

    yield switch
    count_valid.cache_clear()


@pytest.fixture(params=range(12))
def both(request, tmp_path, prefer_diagrams):
    """The points of one random space: held in tables, and in diagrams."""
    params, rules = random_space(random.Random(request.param))
    tables = points_of(project_of(tmp_path, params, *rules))
    prefer_diagrams()
    diagrams = points_of(project_of(tmp_path, params, *rules))
    assert any(isinstance(factor, DiagramFactor) for factor, _ in diagrams._factors)
    assert not any(isinstance(factor, DiagramFactor) for factor, _ in tables._factors)
    return tables, diagrams


def every_candidate(points):
    return np.array(list(itertools.product(*map(range, points.sizes))))


def every_point(points):
    return points.nth(range(points.count))


class TestBothMethodsAgree:
    def test_on_count_order_and_membership(self, both):
        tables, diagrams = both
        candidates = every_candidate(tables)
        assert diagrams.count == tables.count
        assert every_point(diagrams).tolist() == every_point(tables).tolist()
        assert diagrams.positions(candidates).tolist() == tables.positions(candidates).tolist()
        assert diagrams.contains(candidates).tolist() == tables.contains(candidates).tolist()

    def test_on_pairs_and_triples(self, both):
        tables, diagrams = both
        assert diagrams.varying == tables.varying
        for strength in (2, 3):
            # The base class works these out from `combinations` alone.
            expected_count = Points.count_combinations(tables, strength)
            expected_table = Points.value_table(tables, strength)
            for points in both:
                assert points.count_combinations(strength) == expected_count
                assert np.array_equal(points.value_table(strength), expected_table)
        for columns in [(1,), (3, 0), (0, 2, 3)]:
            assert diagrams.combinations(columns).tolist() == tables.combinations(columns).tolist()

    def test_on_which_partial_points_can_be_completed(self, both):
        tables, _ = both
        valid, rng = every_point(tables), np.random.RandomState(0)
        partial = rng.randint(tables.sizes, size=(40, len(tables.sizes)))
        partial[rng.random_sample(partial.shape) < 0.5] = FREE
        possible = np.array([row for row in partial if ((valid == row) | (row == FREE)).all(axis=1).any()])
        for points in both:
            completed = points.complete(partial, rng)
            assert len(completed) == len(possible)
            assert tables.contains(completed).all()
            assert ((completed == possible) | (possible == FREE)).all()

    def test_on_the_cheapest_repair(self, both):
        tables, _ = both
        valid, rng = every_point(tables), np.random.RandomState(0)
        broken = rng.randint(tables.sizes, size=(20, len(tables.sizes)))
        broken[:, 0] = valid[0, 0]
        costs = rng.randint(1, 9, size=broken.shape)
        allowed = valid[valid[:, 0] == valid[0, 0]]
        least = ((broken[:, None] != allowed) * costs[:, None]).sum(axis=2).min(axis=1)
        for points in both:
            repaired = points.repair(broken, [0], costs)
            assert tables.contains(repaired).all()
            assert ((repaired != broken) * costs).sum(axis=1).tolist() == least.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_a_diagram_in_its_own_order_has_the_points_of_a_plain_loop(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("ck_matrix.resolve.solve.MAX_JOINED", 5)
    params, rules = random_space(random.Random(seed))
    condition = compile(" and ".join(f"({rule})" for rule in rules), "rules", "eval")
    expected = []
    for values in itertools.product(*params.values()):
        if eval(condition, dict(zip(params, values, strict=True))):
            expected.append(values)
    found = [tuple(target.params.values()) for target in project_of(tmp_path, params, *rules).targets()]
    assert sorted(found) == expected


def test_counts_past_64_bits_are_exact(cli, tmp_path):
    project_of(tmp_path, flags(150), *no_two_neighbours(150))
    # Strings of n bits with no two ones in a row are counted by a Fibonacci number.
    shorter, count = 1, 2
    for _ in range(149):
        shorter, count = count, shorter + count
    assert cli("targets", "--count", root=tmp_path).stdout == f"{count}\n"


def test_positions_past_64_bits_lead_to_points_and_back(tmp_path):
    points = points_of(project_of(tmp_path, flags(170), *no_two_neighbours(120)))
    positions = [0, 1, 2**63, 2**64 + 1, points.count // 3, points.count - 1]
    assert points.positions(points.nth(positions)).tolist() == positions


def test_samples_of_a_wide_space_are_uniform(tmp_path):
    points = points_of(project_of(tmp_path, flags(120), *no_two_neighbours(120)))
    codes = points.sample(4000, np.random.RandomState(0))
    # Far from the ends, (5 − √5) / 10 of such strings have a one at a given place.
    assert codes[:, 20:100].mean() == pytest.approx((5 - math.sqrt(5)) / 10, abs=0.003)


def test_the_order_of_the_rules_changes_no_position(tmp_path):
    rules = [f"p{n:03} + p{(7 * n + 3) % 40:03} + p{(n + 1) % 40:03} < 3" for n in range(40)]
    first = points_of(project_of(tmp_path, flags(40), *rules))
    second = points_of(project_of(tmp_path, flags(40), *reversed(rules)))
    positions = range(0, first.count, first.count // 20)
    assert first.nth(positions).tolist() == second.nth(positions).tolist()


def test_and_or_and_not_may_join_any_number_of_parameters(tmp_path):
    any_on = " or ".join(f"{name} == 1" for name in flags(40))
    all_on = " and ".join(f"{name} == 1" for name in flags(40))
    assert (
        sum(project_of(tmp_path, flags(40), f"({any_on}) and not ({all_on})").count().values()) == 2**40 - 2
    )


class TestARuleWithNoValue:
    def project(self, root, *rules):
        return project_of(root, flags(40), *no_two_neighbours(40), *rules)

    def test_is_an_error_that_names_the_point(self, tmp_path):
        with pytest.raises(InputError, match=r"rules\.r39\.require: for o: division by zero at p005=0"):
            self.project(tmp_path, "1 / p005 > 0").count()

    @pytest.mark.parametrize("rules", [["1 / p005 > 0", "p005 == 1"], ["p005 == 1 and 1 / p005 > 0"]])
    def test_is_fine_where_it_is_guarded(self, tmp_path, rules):
        assert self.project(tmp_path, *rules).count() == self.project(tmp_path, "p005 == 1").count()


def test_refuses_a_comparison_of_too_many_parameters(cli, tmp_path):
    project_of(tmp_path, flags(40), " + ".join(flags(40)) + " < 5")
    result = cli("targets", "--count", root=tmp_path)
    assert result.exit_code == 2
    assert "rules.r0.require: for o: one comparison names 40 parameters" in result.stderr


def test_refuses_rules_that_tie_parameters_too_tightly(tmp_path, monkeypatch):
    monkeypatch.setattr("ck_matrix.resolve.bdd.MAX_DIAGRAM_NODES", 2000)
    rng = random.Random(0)
    rules = [" + ".join(rng.sample(list(flags(60)), 3)) + " < 3" for _ in range(150)]
    with pytest.raises(InputError, match=r"spaces\.s: for o: \d+ rules tie 60 parameters so tightly"):
        project_of(tmp_path, flags(60), *rules).count()


def test_ids_lead_back_to_their_points(tmp_path):
    project = project_of(tmp_path, flags(80) | {"mode": {"values": ["a b", "c"], "default": "c"}})
    resolver, [cell] = project.resolver(), project.cells()
    points = resolver.points(cell)
    codes = points.sample(20, np.random.RandomState(0))
    ids = [target.id for target in resolver.targets_at(cell, codes)]
    assert encode_ids(points, {"mode": "c"}, ids).tolist() == codes.tolist()
    assert not points.contains(encode_ids(points, {"mode": "c"}, [ids[0] + ",gone=1"])).any()


def test_added_points_are_those_that_a_dropped_rule_had_rejected(tmp_path):
    old = points_of(project_of(tmp_path, flags(80), *no_two_neighbours(80)))
    new = points_of(project_of(tmp_path, flags(80), *no_two_neighbours(80)[1:]))
    added = added_points(old, new, {})
    assert len(added) > 1000
    assert added[:, :2].all()
