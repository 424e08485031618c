"""A run must execute something, and on the devices that its tier asks for."""

import pytest

from ck_matrix import InputError, Project, RunOptions
from tests.helpers import write_root
from tests.run.roots import CHIPS, run_all, script_root

NOTHING_RAN = "Nothing was executed. If building is all that is wanted, pass --build-only."
ONLY_950 = {"chip": ["gfx950"]}


@pytest.fixture
def two_chips(root):
    return script_root(root, chips=True, build=["true"])


def test_a_run_whose_device_is_missing_fails(two_chips):
    results = run_all(two_chips, settings={"device": "gfx942"}, only=ONLY_950)
    assert results.counts == {"built": 1}
    assert results.objections == [NOTHING_RAN]
    assert not results.ok


def test_it_passes_where_building_was_all_that_was_asked(two_chips):
    assert run_all(two_chips, settings={"device": "gfx942"}, only=ONLY_950, build_only=True).ok


def test_it_passes_where_the_matrix_has_nothing_to_run(root):
    assert run_all(script_root(root, build=["true"], run=[])).ok


def test_a_time_limit_that_lets_nothing_run_fails(root):
    assert run_all(script_root(root), max_seconds=0).objections == ["Nothing was executed."]


def test_nothing_is_called_compiled_where_there_is_no_build(cli, root):
    assert "compiled" not in cli("daily", root=script_root(root)).stdout


def test_each_space_has_its_own_devices(root):
    spaces = {}
    for op, chip in [("a", "gfx942"), ("b", "gfx950")]:
        spaces[op] = {"ops": [op], "settings": {"devices": [{"arch": chip}]}}
    ops = {"a": {"chip": ["gfx942"]}, "b": {"chip": ["gfx950"]}}
    write_root(
        root, axes=CHIPS, ops=ops, backends={"command": {"settings": {"run": ["true"]}}}, spaces=spaces
    )
    assert {result.ran_on for result in run_all(root).results} == {"gfx942", "gfx950"}


def test_a_device_may_be_spelt_as_in_a_filter(two_chips):
    (result,) = run_all(two_chips, settings={"device": "950"}, only=ONLY_950).results
    assert result.verified


def test_a_misspelt_device_is_an_error(two_chips):
    with pytest.raises(InputError, match=r"--set device: .*gfx905"):
        run_all(two_chips, settings={"device": "gfx905"})


def test_resuming_with_the_device_runs_what_was_only_built(two_chips):
    assert run_all(two_chips, settings={"device": "942"}).counts == {"passed": 1, "built": 1}
    assert run_all(two_chips, settings={"device": "942,950"}, resume=True).counts == {"passed": 2}


def test_resuming_without_the_device_builds_nothing_again(root):
    script_root(root, chips=True, build=["sh", "-c", "echo {chip} >> ../built"])
    run_all(root, settings={"device": "942"})
    run_all(root, settings={"device": "942"}, resume=True)
    assert len((root.parent / "built").read_text().split()) == 2


def test_a_pass_elsewhere_does_not_clear_a_failure_on_the_device(root):
    script_root(root, "[ -e ../elsewhere ]", chips=True)
    run_all(root, settings={"device": "950"}, only=ONLY_950)
    (root.parent / "elsewhere").touch()
    assert run_all(root, only=ONLY_950, rerun_failed=True).counts == {"wrong": 1}


@pytest.fixture
def demanding(two_chips):
    (two_chips / "sampling").mkdir()
    tiers = "format: 1\ntiers:\n  weekly: {method: all, verify: [950]}\n"
    (two_chips / "sampling" / "tiers.yaml").write_text(tiers)
    return two_chips


@pytest.mark.parametrize("settings", [{"device": "942"}, {}], ids=["only built", "checked on the host"])
def test_a_tier_can_demand_verification(demanding, settings):
    assert run_all(demanding, settings=settings).objections == [
        "The tier weekly must be verified on gfx950, and 1 of its 1 target did not run there."
    ]


def test_the_demand_is_met_on_that_device(demanding):
    assert run_all(demanding, settings={"device": "950"}).ok


def test_a_part_that_only_built_does_not_meet_the_demand_of_the_whole(demanding, tmp_path):
    assert run_all(demanding, tmp_path / "a", only=ONLY_950, build_only=True).ok
    assert run_all(demanding, tmp_path / "b", {"device": "942"}, only={"chip": ["gfx942"]}).ok
    merged = Project.open(demanding).merge([tmp_path / "a", tmp_path / "b"], tmp_path / "all", RunOptions())
    assert "must be verified on gfx950" in merged.objections[0]
