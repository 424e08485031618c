import json
import random

import pytest

from ck_matrix import InputError, Project
from ck_matrix.model.plan import Plan
from ck_matrix.model.targets import Cell, Target
from tests.helpers import REPO


@pytest.fixture(scope="module")
def github_matrix():
    """The export of a plan with this many targets for each gfx."""
    project = Project.open(REPO)

    def of_counts(counts, per_job=200):
        targets = []
        for gfx, count in counts.items():
            for number in range(count):
                targets.append(Target(f"{gfx}-{number}", "any", Cell.of("op", {"gfx": gfx}), {}))
        plan = Plan("any", "daily", "2026-06-15", 7, ("gfx",), "gfx", tuple(targets))
        return project.export("github", plan, per_job=per_job)

    return of_counts


def test_each_device_is_sharded(github_matrix):
    assert github_matrix({"gfx950": 3, "gfx942": 5}, per_job=4) == (
        '{"include":[{"gfx":"gfx942","shard":"1/2"},{"gfx":"gfx942","shard":"2/2"},{"gfx":"gfx950","shard":"1/1"}]}\n'
    )


def test_with_targets_that_have_no_device_the_whole_plan_is_sharded(github_matrix):
    text = github_matrix({None: 3, "gfx942": 5}, per_job=4)
    assert json.loads(text) == {"include": [{"shard": "1/2"}, {"shard": "2/2"}]}


def test_the_jobs_stay_within_githubs_limit(github_matrix):
    rng = random.Random(3)
    for _ in range(20):
        counts = {f"gfx{number}": rng.randint(1, 400) for number in range(rng.randint(1, 8))}
        jobs = json.loads(github_matrix(counts, per_job=1))["include"]
        assert min(sum(counts.values()), 128) <= len(jobs) <= 256
        for gfx, count in counts.items():
            shards = [job["shard"] for job in jobs if job["gfx"] == gfx]
            assert shards == [f"{index + 1}/{len(shards)}" for index in range(len(shards))]
            assert 1 <= len(shards) <= count


def test_more_devices_than_jobs_is_an_error(github_matrix):
    with pytest.raises(InputError, match="the plan has 257 devices, but GitHub allows 256 jobs"):
        github_matrix(dict.fromkeys(map(str, range(257)), 1))
