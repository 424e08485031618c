"""The `pr` tier on a checkout, with the bundled code paths."""

import pytest

from ck_matrix import Project
from tests.helpers import REPO, commit_all

HEADERS = "include/ck_tile/ops"


def plan_after_adding(checkout, name):
    commit_all(checkout)
    (checkout / name).parent.mkdir(parents=True, exist_ok=True)
    (checkout / name).write_text("// new\n")
    return Project.open(checkout.parent / "bundled").sample(
        "pr", backend="ck", since="main", where={"gfx": "gfx942"}, settings={"ck_root": str(checkout)}
    )


@pytest.mark.parametrize(
    ("header", "name", "value"),
    [
        ("gemm/pipeline/gemm_pipeline_ag_bg_cr_comp_v3.hpp", "pipeline", "compv3"),
        ("gemm/pipeline/gemm_pipeline_ag_bg_cr_comp_v4_default_policy.hpp", "pipeline", "compv4"),
        ("epilogue/cshuffle_epilogue.hpp", "epilogue", "cshuffle"),
    ],
)
def test_a_header_puts_most_of_the_plan_on_its_targets(ck, bundled, header, name, value):
    plan = plan_after_adding(ck.checkout, f"{HEADERS}/{header}")
    assert sum(target.params.get(name) == value for target in plan.targets) >= 0.8 * len(plan.targets)
    assert all(header in plan.reasons[target.id] for target in plan.targets)
    counts = Project.open(REPO).count("ck", {"gfx": "gfx942"})
    assert {target.cell for target in plan.targets} == {cell for cell, count in counts.items() if count}
