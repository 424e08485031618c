"""What CK's spaces hold, with and without a `--config` file."""

import json

import pytest

from ck_matrix import Project
from tests.helpers import REPO

TILES = {"tile_config": {"tile_m": {"values": [128]}}}
PIPELINES = ["mem", "compv3", "compv4", "preshufflev2", "comp_async"]


@pytest.fixture(scope="module")
def project():
    return Project.open(REPO)


@pytest.fixture
def write_config(tmp_path):
    def write(content):
        (tmp_path / "config.json").write_text(json.dumps(content, indent=1))
        return tmp_path / "config.json"

    return write


@pytest.mark.parametrize(
    ("op", "pipelines"),
    [
        ("gemm_universal", {"mem", "compv3", "compv4"}),
        ("gemm_preshuffle", {"preshufflev2"}),
        ("mx_gemm", {"comp_async"}),
        ("gemm_aquant", {"mem", "compv3"}),
        ("gemm_tensor_quant", {"compv3"}),
    ],
)
def test_a_config_gives_an_op_only_the_pipelines_that_it_has(project, write_config, op, pipelines):
    config = write_config({**TILES, "trait_config": {"pipeline": {"values": PIPELINES}}})
    targets = project.targets("ck", {"op": op, "gfx": "950", "dtype": "fp8", "layout": "rcr"}, config)
    assert {target.params["pipeline"] for target in targets} == pipelines


@pytest.mark.parametrize("op", ["batched_contraction", "gemm_multi_d", "gemm_multi_abd"])
def test_an_op_whose_builder_ignores_persistent_has_no_persistent_target(project, write_config, op):
    where = {"op": op, "gfx": "942", "layout": "rcr"}
    for config in (None, write_config({**TILES, "persistent": [False, True]})):
        assert {target.params["persistent"] for target in project.targets("ck", where, config)} == {False}


def test_fmha_has_no_fp8_target_on_gfx90a(project):
    counts = project.count("ck", {"op": "fmha", "dtype": "fp8"})
    assert {cell.get("gfx"): count for cell, count in counts.items()} == {
        "gfx90a": 0,
        "gfx942": 1,
        "gfx950": 1,
    }


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        (
            {"datatype": {"values": ["bf16"]}},
            "9: the key 'datatype' is unused: a config does not choose cells; use --dtype",
        ),
        (
            {"k_blocks_per_cu": 2},
            "9: the key 'k_blocks_per_cu' is unused: unknown parameter 'k_blocks_per_cu'; did you mean 'k_block_per_cu'?",
        ),
        (
            {"tile_n": {"values": [64], "exclude": [64]}},
            "13: the key 'exclude' is unused: CK ignores it too; list the `values` that you want",
        ),
    ],
)
def test_a_key_with_no_effect_is_named(project, write_config, caplog, extra, warning):
    config = write_config({**TILES, **extra})
    project.count("ck", {"op": "batched_gemm"}, config)
    assert caplog.messages == [f"{config}:{warning}"]


def test_a_config_whose_keys_all_count_gives_no_warning(project, write_config, caplog):
    points = {"fp16": {"rcr": [{"tile_n": 64, "tile_k": 64}]}}
    project.count(
        "ck", {"op": "streamk_gemm"}, write_config({**TILES, "tile_configs": points, "problem": {}})
    )
    assert caplog.messages == []
