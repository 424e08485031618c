"""The promises of the sampler of test cases, on random suites."""

import itertools
import json
import random

import pytest

from ck_matrix.files import MemoryTree
from ck_matrix.load.cases import cases_file, dump_cases, read_cases
from ck_matrix.model.cases import Case
from ck_matrix.sample.cases import sample_cases


def random_suite(generator):
    """Cross products of a few lists, some with holes, as `-k` and skip marks leave."""
    cases = []
    for function in range(generator.randint(1, 6)):
        lists = [range(generator.randint(1, 4)) for _ in range(generator.randint(0, 3))]
        points = list(itertools.product(*lists))
        if generator.random() < 0.4:
            points = generator.sample(points, generator.randint(1, len(points)))
        for point in points:
            params = {f"p{place}": value for place, value in enumerate(point)}
            cases.append(Case(f"test_x.py::test_{function}", params, tuple(map(str, point))))
    return cases


def pairs_of(cases):
    pairs = set()
    for case in cases:
        for size in (0, 1, 2):
            pairs.update((case.test, values) for values in itertools.combinations(case.params.items(), size))
    return pairs


@pytest.mark.parametrize("seed", range(25))
def test_the_budget_is_exact_and_every_case_comes_within_the_stated_days(seed):
    generator = random.Random(seed)
    cases = random_suite(generator)
    budget, start = generator.randint(1, len(cases)), generator.randrange(30_000)
    reached = set()
    for day in range(start, start + sample_cases(cases, "weighted", budget, start).days):
        chosen = sample_cases(cases, "weighted", budget, day).chosen
        assert len(set(chosen)) == budget
        reached.update(chosen)
    assert len(reached) == len(cases)


@pytest.mark.parametrize("seed", range(25))
def test_pairwise_has_every_pair_whatever_the_order_of_collection(seed):
    generator = random.Random(seed)
    cases = random_suite(generator)
    shuffled = generator.sample(cases, len(cases))
    chosen = [cases[place] for place in sample_cases(cases, "covering", 0, seed).chosen]
    assert pairs_of(chosen) == pairs_of(cases)
    again = [shuffled[place] for place in sample_cases(shuffled, "covering", 0, seed).chosen]
    assert {case.key for case in again} == {case.key for case in chosen}


@pytest.mark.parametrize("seed", range(25))
def test_saved_cases_come_back_whole(seed):
    cases = random_suite(random.Random(seed))
    text = dump_cases(cases)
    read = read_cases(MemoryTree({cases_file("pytest"): text}), "pytest")
    assert json.loads(text)["format"] == 1
    assert len(read) == len(cases)
    assert {case.key: "-".join(case.labels) for case in read} == {
        case.key: "-".join(case.labels) for case in cases
    }
