"""`--where` with a parameter."""

import pytest

from ck_matrix import Project
from tests.helpers import REPO, results_of


@pytest.mark.parametrize("tier", ["daily", "smoke", "weekly", "pairwise"])
def test_every_tier_obeys_it(tiny, tier):
    plan = Project.open(tiny).sample(tier, where={"lanes": ["4", "8"], "fused": "true"})
    assert {target.params["lanes"] for target in plan.targets} <= {4, 8}
    assert {target.params["fused"] for target in plan.targets} == {True}


def test_it_lists_exactly_the_targets_that_have_the_value(tiny, cli):
    expected = [target.id for target in Project.open(tiny).targets() if target.params["lanes"] == 8]
    assert cli("targets", "--where", "lanes=8", root=tiny).stdout.split() == expected


def test_the_budget_goes_to_the_ops_that_have_the_parameter():
    where = {"pipeline": "compv4", "gfx": "gfx942"}
    plan = Project.open(REPO).sample(backend="ck", where=where, budget=40)
    assert [target.params["pipeline"] for target in plan.targets] == ["compv4"] * 40
    assert not plan.empty_cells


def test_it_narrows_a_saved_plan(tiny, cli):
    cli("sample", "--tier", "weekly", "--op", "norm", "--out", tiny / "plan.json", root=tiny)
    assert (
        cli("run", tiny / "plan.json", "--where", "lanes=1", "--out", tiny / "out", root=tiny).exit_code == 0
    )
    assert {result["params"]["lanes"] for result in results_of(tiny / "out")} == {1}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sample", "--where", "lanes=3"], "unknown lanes '3'"),
        (["sample", "--where", "lane=4"], "unknown parameter 'lane'"),
        (["sample", "--where", "lanes=1", "--where", "unroll=2"], "no target of the tier daily has"),
        (["cells", "--where", "lanes=4"], "lanes is a parameter"),
    ],
)
def test_a_filter_that_selects_nothing_is_bad_input(tiny, cli, words, message):
    done = cli(*words, root=tiny)
    assert done.exit_code == 2
    assert message in done.stderr
