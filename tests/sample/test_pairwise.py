import random

import pytest

from benchmarks.casa import Model
from ck_matrix import InputError, Project
from tests.helpers import REPO, write_root
from tests.sample.checker import tuples_of


def project_of(root, params, *requirements):
    rules = {f"r{n}": {"require": text, "reason": "r"} for n, text in enumerate(requirements)}
    space = {"ops": "o", "params": params, "rules": list(rules)}
    return Project.open(write_root(root, ops={"o": {}}, backends={"b": {}}, rules=rules, spaces={"s": space}))


@pytest.mark.parametrize("seed", range(16))
def test_covers_every_valid_combination_of_a_random_space(tmp_path, seed):
    rng, strength = random.Random(seed), 2 + seed % 2
    params = {f"p{n}": list(range(rng.randrange(2, 5))) for n in range(rng.randrange(2, 7))}
    rules = [
        rng.choice(["({} + {} + {}) % 3 != 1", "{} <= {} + {}", "{} == {} or {} == 0"]).format(
            *rng.choices(list(params), k=3)
        )
        for _ in range(3)
    ]
    project = project_of(tmp_path, params, *rules)
    valid = [target.params for target in project.targets()]
    plans = [project.sample("pairwise", strength=strength, steps=steps, seed=1) for steps in (0, 300, 300)]
    chosen = [target.params for target in plans[1].targets]
    assert all(point in valid for point in chosen)
    assert tuples_of(chosen, valid, strength) == tuples_of(valid, valid, strength)
    assert len(plans[0].targets) >= len(chosen)
    assert plans[1].targets == plans[2].targets


def test_finds_the_known_optimum_for_four_parameters_of_three_values(tmp_path):
    assert (
        len(project_of(tmp_path, {name: [0, 1, 2] for name in "abcd"}).sample("pairwise", seed=0).targets)
        == 9
    )


def test_covers_cks_tightly_linked_space():
    project, where = (
        Project.open(REPO),
        {"op": "gemm_universal", "gfx": "942", "dtype": "fp16", "layout": "rcr"},
    )
    valid = [target.params for target in project.targets("ck", where)]
    chosen = [
        own.params
        for own in project.sample("pairwise", backend="ck", where=where, steps=1000, seed=0).targets
    ]
    assert tuples_of(chosen, valid, 2) == tuples_of(valid, valid, 2)
    assert len(chosen) <= 20


@pytest.mark.parametrize(
    ("name", "pairs", "acts"), [("spins", 979, 26), ("Banking1", 102, 15), ("Services", 1819, 106)]
)
def test_beats_acts_on_public_models(reference, tmp_path, name, pairs, acts):
    model = Model.read(reference / "covering-arrays", name)
    plan = Project.open(model.write_root(tmp_path)).sample("pairwise", steps=2000, seed=0)
    assert model.covered_pairs(plan) == pairs
    assert len(plan.targets) < acts


def test_refuses_too_many_combinations(tmp_path):
    project = project_of(tmp_path, {name: {"min": 1, "max": 900} for name in "abc"})
    with pytest.raises(InputError, match="2,430,000 combinations to cover, past the limit of 1,000,000"):
        project.sample("pairwise")
