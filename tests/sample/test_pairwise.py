import itertools
import random

import pytest

from benchmarks.casa import CasaModel
from ck_matrix import InputError, Project
from tests.helpers import REPO
from tests.sample.checker import params_of, tuples_of
from tests.sample.spaces import flags, no_two_neighbours, project_of, random_space


@pytest.mark.parametrize("greedy_pass", ["from a pool", "by construction", "from a sampled pool"])
@pytest.mark.parametrize("seed", range(12))
def test_covers_every_valid_combination_of_a_random_space(tmp_path, monkeypatch, seed, greedy_pass):
    if greedy_pass != "from a pool":
        monkeypatch.setattr("ck_matrix.sample.covering.WHOLE_POOL", 0)
    if greedy_pass == "from a sampled pool":
        monkeypatch.setattr("ck_matrix.sample.covering.MAX_VALUES", {2: 0, 3: 0})
        monkeypatch.setattr("ck_matrix.sample.greedy.WHOLE_POOL", 4)
    strength = 2 + seed % 2
    params, rules = random_space(random.Random(seed))
    project = project_of(tmp_path, params, *rules)
    valid = params_of(project.targets())

    def plan(steps):
        return params_of(project.sample("pairwise", strength=strength, steps=steps, seed=1).targets)

    chosen = plan(300)
    assert all(point in valid for point in chosen)
    assert tuples_of(chosen, valid, strength) == tuples_of(valid, valid, strength)
    assert len(chosen) <= len(plan(0))
    assert chosen == plan(300)


def test_finds_the_known_optimum_for_four_parameters_of_three_values(tmp_path):
    project = project_of(tmp_path, {name: [0, 1, 2] for name in "abcd"})
    assert len(project.sample("pairwise", seed=0).targets) == 9


def test_finds_the_known_optimum_for_thirty_flags(tmp_path):
    # Eight rows serve up to C(7, 4) = 35 flags, and seven only up to C(6, 4) = 15.
    chosen = params_of(project_of(tmp_path, flags(30)).sample("pairwise", seed=0).targets)
    assert len(tuples_of(chosen, chosen, 2)) == 4 * 30 * 29 // 2
    assert len(chosen) == 8


def test_covers_the_triples_of_a_wide_space_with_rules(tmp_path):
    plan = project_of(tmp_path, flags(36), *no_two_neighbours(36)).sample("pairwise", strength=3, steps=200)
    chosen = params_of(plan.targets)
    # In this space a few values go together unless two of them are ones that stand side by side.
    valid_triples = 0
    for places in itertools.combinations(range(36), 3):
        for bits in itertools.product((0, 1), repeat=3):
            ones = set(itertools.compress(places, bits))
            valid_triples += not any(place + 1 in ones for place in ones)
    assert not any("11" in "".join(map(str, point.values())) for point in chosen)
    assert len(tuples_of(chosen, chosen, 3)) == valid_triples
    assert plan.coverage.triples.covered == valid_triples
    assert plan.coverage.triples.valid == valid_triples


def test_covers_cks_tightly_linked_space():
    project = Project.open(REPO)
    where = {"op": "gemm_universal", "gfx": "942", "dtype": "fp16", "layout": "rcr"}
    valid = params_of(project.targets("ck", where))
    chosen = params_of(project.sample("pairwise", backend="ck", where=where, steps=1000, seed=0).targets)
    assert tuples_of(chosen, valid, 2) == tuples_of(valid, valid, 2)
    assert len(chosen) <= 20


@pytest.mark.parametrize(
    ("name", "pairs", "acts"),
    [("spins", 979, 26), ("Banking1", 102, 15), ("Services", 1819, 106), ("spinv", 8741, 45)],
)
def test_beats_acts_on_public_models(reference, tmp_path, name, pairs, acts):
    model = CasaModel.read(reference / "covering-arrays", name)
    plan = Project.open(model.write_root(tmp_path)).sample("pairwise", steps=2000, seed=0)
    rows = model.rows_of(plan)
    assert all(map(model.allows, rows))
    assert sum(1 for _ in model.missing(rows, 2)) == model.raw_tuples(2) - pairs
    assert len(rows) < acts


def test_refuses_too_many_combinations(tmp_path):
    project = project_of(tmp_path, {name: {"min": 1, "max": 900} for name in "abc"})
    with pytest.raises(InputError, match="2,430,000 combinations to cover, past the limit of 1,000,000"):
        project.sample("pairwise")


def test_refuses_the_triples_of_too_many_values(tmp_path):
    with pytest.raises(InputError, match="600 values in all, past the limit of 512 for strength 3"):
        project_of(tmp_path, flags(300)).sample("pairwise", strength=3)
