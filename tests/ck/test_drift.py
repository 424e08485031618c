import json
import shutil

import pytest

from tests.helpers import add, edit
from tests.standin import ENGINES

LISTS = "CMakeLists.txt"
AQUANT, TENSOR_QUANT = "block_scale_gemm/gemm_aquant", "block_scale_gemm/gemm_tensor_quant"
# Only the first `if` adds a GPU to the build.
SECOND_FILTER = """endforeach()
foreach(target IN LISTS SUPPORTED_GPU_TARGETS)
    if(target MATCHES "^gfx1250(:|$)")
        list(APPEND lone_gpus ${target})
    endif()
    if(target MATCHES "gfx908")
        list(APPEND flags -DOLD)
    endif()
endforeach()"""


@pytest.fixture
def drift(cli, ck, bundled):
    def run(*words):
        return cli("drift", "--ck-root", ck.checkout, *words, root=bundled)

    return run


@pytest.fixture
def found(drift):
    """The findings as (kind, op, subject, values, reason)."""

    def findings(*words):
        records = json.loads(drift("--format", "json", *words).stdout)["findings"]
        found = set()
        for record in records:
            values = " ".join(record["values"])
            found.add((record["kind"], record["op"], record["subject"], values, record["reason"]))
        return found

    return findings


def weights_file(ck):
    return ck.checkout / "tile_engine/sampling/op_weights.json"


def test_where_the_published_table_differs_from_ck(found):
    """The stand-in has CK's lists, and the bundled matrix those of the published table."""
    findings = {finding[:4] for finding in found()}
    moved = {finding for finding in findings if finding[0::2] == ("differs", "engine")}
    weights = {finding for finding in findings if finding[0::2] == ("differs", "weight")}
    assert findings - moved - weights == {
        ("not-buildable", "mx_gemm", "gfx", "gfx942"),
        ("not-buildable", "grouped_gemm", "gfx", "gfx1201"),
        ("not-claimed", "streamk_gemm", "weight", ""),
        ("not-claimed", "block_scale_gemm/gemm_rowcolquant", "gfx", "gfx90a"),
        ("not-claimed", AQUANT, "gfx", "gfx90a"),
        ("not-claimed", "block_scale_gemm/gemm_abquant", "gfx", "gfx90a"),
        ("not-claimed", AQUANT, "layout", "rrr crr ccr"),
        ("not-claimed", "grouped_gemm", "dtype", "bf16 bf8"),
        ("not-claimed", "gemm_multi_d", "gfx", "gfx12-generic"),
        ("not-claimed", "gemm_preshuffle", "gfx", "gfx12-generic"),
        ("not-claimed", "multi_reduce2d", "gfx", "gfx12-generic"),
        ("not-claimed", "fmha", "gfx", "gfx1201"),
        ("not-claimed", "pooling", "engine", "pooling/"),
        ("differs", "streamk_gemm", "note", "6"),
        ("on-request", "streamk_gemm", "dtype", "bf16 bf8 fp32 fp64"),
        ("on-request", "batched_contraction", "dtype", "bf16 fp32"),
    }
    assert len(moved) == 14
    assert len(weights) == 12
    assert ("differs", "batched_contraction", "engine", "gemm/batched_contraction/") in moved


def test_the_report_says_where_and_exits_1(ck, drift):
    outcome = drift("--op", "mx_gemm,pooling")
    assert outcome.exit_code == 1
    assert outcome.stdout.splitlines() == (
        [
            "Claimed but not buildable:",
            f"  mx_gemm gfx gfx942: the GPU filter matches ^gfx950 (tile_engine/ops/gemm/mx_gemm/{LISTS}:8)",
            "",
            "Buildable but not claimed:",
            "  pooling engine pooling/: the matrix supports none of its cells "
            f"(tile_engine/ops/pooling/{LISTS})",
            "",
            "Stated differently:",
            "  mx_gemm weight: the matrix has 0.0833, the checkout 0.0625; "
            "over all ops they sum to 1.1875 and 1 (tile_engine/sampling/op_weights.json)",
            "",
            f"3 differences from the 19 engines of {ck.checkout}.",
        ]
    )


def test_an_op_that_agrees_has_no_drift_whatever_its_builder_would_take(ck, drift, bundled):
    shutil.copy(bundled / "sampling/op_weights.json", weights_file(ck))
    ck.edit("gemm_streamk", LISTS, "rcr;rrr;crr;ccr", "rcr")
    outcome = drift("--op", "streamk_gemm")
    assert outcome.exit_code == 0
    assert outcome.stdout.splitlines()[-1] == (f"No drift from the 19 engines of {ck.checkout}.")
    assert "streamk_gemm dtype bf16, bf8, fp32, fp64" in outcome.stdout


def test_a_filter_on_an_axis_hides_other_values(found):
    subjects = {finding[2:4] for finding in found("--op", "gemm_aquant", "--layout", "rrr", "--gfx", "942")}
    assert subjects == {("engine", f"gemm/{AQUANT}/"), ("layout", "rrr")}


@pytest.mark.parametrize(
    ("op", "name", "old", "new", "finding"),
    [
        (
            "gemm_preshuffle",
            LISTS,
            "fp16;fp8;bf16;bf8",
            "fp16;fp8;bf16",
            "not-buildable|dtype|bf8|"
            "GEMM_PRESHUFFLE_DATATYPE is fp16;fp8;bf16 by default, and no note adds to it",
        ),
        (
            "gemm_multi_d",
            LISTS,
            "rcrr;rrrr;",
            "rcrr;",
            "not-buildable|layout|rrr|"
            "GEMM_MULTI_D_LAYOUT is rcrr;crrr;ccrr by default, and no note adds to it",
        ),
        (
            "gemm_universal",
            "{op}_instance_builder.py",
            ", 'bf8'",
            "",
            "not-buildable|dtype|bf8|the builder takes fp8, fp16, bf16",
        ),
        (
            "batched_gemm",
            LISTS,
            '"gfx90a;gfx942;gfx950;gfx1201"',
            'gfx90a # gfx942 is off)\n  "gfx950" gfx1201',
            "not-buildable|gfx|gfx942|the GPU filter lists gfx90a, gfx950, gfx1201",
        ),
        (
            "batched_gemm",
            LISTS,
            "gfx1201",
            "gfx12-generic",
            "not-buildable|gfx|gfx1201|"
            "the GPU filter lists gfx90a, gfx942, gfx950, gfx12-generic, and CMake compares whole names",
        ),
        (
            "batched_gemm",
            LISTS,
            "gfx1201",
            "gfx1201;gfx1250",
            "not-claimed|gfx|gfx1250|the GPU filter lists gfx90a, gfx942, gfx950, gfx1201, gfx1250",
        ),
        (
            "batched_gemm",
            LISTS,
            "endforeach()",
            SECOND_FILTER,
            "not-claimed|gfx|gfx1250|"
            "the GPU filter lists gfx90a, gfx942, gfx950, gfx1201 and matches ^gfx1250(:|$)",
        ),
        (
            "batched_gemm",
            LISTS,
            '"fp16"',
            '"fp16;int4"',
            "not-claimed|dtype|int4|BATCHED_GEMM_DATATYPE is fp16;int4 by default",
        ),
        (
            "gemm_multi_abd",
            LISTS,
            '"rcrr"',
            '"rcrr;rrrr"',
            "not-claimed|layout|rrr|GEMM_MULTI_ABD_LAYOUT is rcrr;rrrr by default",
        ),
        (
            "gemm_universal",
            LISTS,
            '"fp8;fp16"',
            '"bf8;bf16;fp8;fp16"',
            "differs|note|1|"
            "it asks for GEMM_UNIVERSAL_DATATYPE=fp16;fp8;bf16;bf8, which the default already covers",
        ),
        (
            "batched_gemm",
            f"../{LISTS}",
            "add_subdirectory(batched_gemm EXCLUDE_FROM_ALL)",
            "#[[\nadd_subdirectory(batched_gemm)\n]]\nadd_subdirectory(gone)\nadd_subdirectory(.)",
            "not-buildable|engine||the checkout's CMake adds no such engine",
        ),
    ],
)
def test_a_planted_change_is_the_one_new_finding(ck, found, op, name, old, new, finding):
    before = found()
    ck.edit(op, name, old, new)
    kind, *rest = finding.split("|", 3)
    assert found() - before == {(kind, op, *rest)}


def test_a_gpu_that_only_a_pattern_names_is_found(ck, found):
    ck.edit("mx_gemm", LISTS, "^gfx950", "^(gfx950|gfx1250)")
    reason = "the GPU filter matches ^(gfx950|gfx1250)"
    assert ("not-claimed", "mx_gemm", "gfx", "gfx1250", reason) in found("--op", "mx_gemm")


def test_engines_that_moved_or_are_new(ck, found):
    before, ops = found(), ck.checkout / "tile_engine/ops"
    (ops / "gemm/mx_gemm").rename(ops / "mx_gemm")
    shutil.copytree(ops / "pooling", ops / "gemm_decode")
    more = "add_subdirectory(${CMAKE_CURRENT_LIST_DIR}/ops/mx_gemm)\nADD_SUBDIRECTORY(ops/gemm_decode)\n"
    edit(ops.parent / LISTS, "include_directories", f"{more}include_directories")
    assert found() - before == {
        ("differs", "mx_gemm", "engine", "mx_gemm/", "the table shows gemm/mx_gemm/"),
        ("differs", "mx_gemm", "engine", "mx_gemm/", "the back end's settings have gemm/mx_gemm/"),
        ("not-claimed", "tile_engine/ops/gemm_decode", "engine", "gemm_decode/", "the matrix has no such op"),
    }


def test_notes_that_take_out_one_cell_or_name_a_lost_variable(ck, found, bundled):
    before = found()
    ck.edit(
        "gemm_universal", LISTS, 'set(gpus "")', 'option(GEMM_UNIVERSAL_FAST "Off (mostly)")\nset(gpus "")'
    )
    notes = [
        "  a: {text: A., unsupported: {op: gemm_universal, dtype: fp8, layout: ccr, gfx: gfx90a}}",
        "  b: {text: B., when: {op: gemm_universal}, "
        "needs: {GEMM_UNIVERSAL_OLD: x, GEMM_UNIVERSAL_FAST: 'ON'}}",
    ]
    add(bundled, "\n".join(["notes:", *notes]))
    assert found() - before == {
        ("not-claimed", "gemm_universal", "cells", "fp8 ccr gfx90a", "a default build has them"),
        (
            "differs",
            "gemm_universal",
            "note",
            "b",
            "it asks for GEMM_UNIVERSAL_OLD, which the engine does not declare",
        ),
    }


def test_files_as_another_editor_saves_them_read_the_same(ck, found):
    before = found()
    for path in [*ck.checkout.rglob(LISTS), weights_file(ck)]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert found() == before


def test_weights_that_one_side_lacks(ck, found):
    def reasons():
        return {finding[1]: finding[4] for finding in found() if finding[2] == "weight"}

    edit(weights_file(ck), '"gemm_aquant"', '"gemm_new"')
    assert reasons()[AQUANT] == "the matrix has 0.0625, the checkout none"
    assert reasons()["gemm_new"] == "the checkout has 0.0625, the matrix none"
    weights_file(ck).unlink()
    assert reasons()[AQUANT] == "the matrix has 0.0625, the checkout no weights file"


def targets(findings):
    return {(kind, values, reason) for kind, _, subject, values, reason in findings if subject == "targets"}


@pytest.mark.parametrize("op", ENGINES)
def test_the_rules_agree_with_each_builder_on_one_config(ck, drift, op):
    before = ck.snapshot()
    where = [
        "--op",
        op,
        "--gfx",
        "950" if op == "mx_gemm" else "942",
        "--layout",
        "rcr",
        "--dtype",
        "fp16,fp8",
    ]
    config = ck.path(op, "configs/default_config.json")
    report = json.loads(drift("--against-builder", "--config", config, "--format", "json", *where).stdout)
    assert report["cells_listed"] > 0
    assert [finding for finding in report["findings"] if finding["subject"] == "targets"] == []
    assert ck.snapshot() == before


ONE_CELL = ("--against-builder", "--op", "gemm_tensor_quant", "--dtype", "fp8")
DEFAULT_CONFIG = {
    "tile_config": {
        **{f"tile_{axis}": {"min": 64, "max": 256, "step": 64} for axis in "mnk"},
        **{key: {"values": [value]} for key, value in {"warp_m": 1, "warp_n": 4, "warp_k": 1}.items()},
        **{
            "warp_tile_m": {"values": [16]},
            "warp_tile_n": {"values": [16]},
            "warp_tile_k": {"values": [32, 64]},
        },
    },
    "trait_config": {
        key: {"values": [value]}
        for key, value in {
            **{"pipeline": "compv3", "epilogue": "cshuffle", "scheduler": "intrawave"},
            **{"pad_m": False, "pad_n": False, "pad_k": True, "persistent": False},
        }.items()
    },
}


@pytest.fixture
def tensor_quant(ck):
    """With the config that CK has for it."""
    ck.path("gemm_tensor_quant", "configs/default_config.json").write_text(json.dumps(DEFAULT_CONFIG))


@pytest.mark.usefixtures("tensor_quant")
def test_a_claimed_cell_for_which_the_builder_lists_nothing(found):
    reason = "the builder lists no instance, and the matrix has none either"
    assert targets(found(*ONE_CELL)) == {
        ("not-buildable", f"fp8 rcr {gfx}", reason) for gfx in ("gfx90a", "gfx1201")
    }


@pytest.mark.usefixtures("tensor_quant")
def test_lists_that_differ_both_ways(ck, found):
    ck.edit(
        "gemm_tensor_quant",
        "configs/default_config.json",
        '"pad_k": {"values": [true]}',
        '"pad_k": {"values": [false]}',
    )
    head, tile = "compv3_cshuffle_intrawave_False_False", "128x128x128_1x4x1_16x16x32"
    assert targets(found(*ONE_CELL, "--gfx", "942")) == {
        (
            "not-buildable",
            "fp8 rcr gfx942",
            f"the builder omits 58 of our 58, such as {head}_True_False_{tile}",
        ),
        (
            "not-claimed",
            "fp8 rcr gfx942",
            f"the matrix omits 58 of the builder's 58, such as {head}_False_False_{tile}",
        ),
    }


@pytest.mark.usefixtures("tensor_quant")
def test_the_config_folder_may_lie_elsewhere(ck, drift):
    ck.path("gemm_tensor_quant", "configs").rename(ck.path("gemm_tensor_quant", "../shared"))
    variable = 'set(GEMM_TENSOR_QUANT_CONFIG_DIR "${CMAKE_CURRENT_LIST_DIR}/../shared"\n    CACHE PATH "")\n'
    ck.edit("gemm_tensor_quant", LISTS, "set(gpus", f"{variable}set(gpus")
    report = drift(*ONE_CELL, "--gfx", "942,950").stdout
    assert " targets " not in report
    assert report.endswith(" and its builders' lists for 2 cells.\n")


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ("(", "the builder ended with exit status 1: SyntaxError: '(' was never closed"),
        ("exit()", "the builder wrote no gemm_tensor_quant_kernel_list.txt with lines of NAME|TILE|TRAIT"),
    ],
)
def test_a_builder_that_fails_is_a_finding(ck, found, new, reason):
    ck.path("gemm_tensor_quant", "{op}_instance_builder.py").write_text(new)
    assert targets(found(*ONE_CELL, "--gfx", "942")) == {("not-buildable", "fp8 rcr gfx942", reason)}


def test_without_the_flag_no_builder_is_run(ck, drift, tmp_path):
    ck.path("gemm_universal", "{op}_instance_builder.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert drift().exit_code == 1
    assert not (tmp_path / "ran").exists()


def test_bad_input(ck, drift, bundled):
    def error(*words):
        outcome = drift(*words)
        assert outcome.exit_code == 2
        return outcome.stderr.splitlines()[-1]

    assert error("--config", "x.json") == "Error: --config counts only with --against-builder"
    assert error("--against-builder", "--op", "fmha") == (
        "error: the selection has no supported cell whose builder could be asked"
    )
    weights_file(ck).write_text('{"weights": {"mx_gemm": "heavy"}}')
    assert error() == f'error: {weights_file(ck)}: expected {{"weights": {{OP: NUMBER, ...}}}}'
    ck.edit("mx_gemm", LISTS, "^gfx950", "[gfx")
    assert error().startswith(
        f"error: tile_engine/ops/gemm/mx_gemm/{LISTS}:8: the GPU filter is not a regular"
    )
    edit(
        bundled / "matrix/ck/spaces.yaml",
        "ops: [mx_gemm]",
        "ops: [mx_gemm]\n    settings: {engine: {kind: x}}",
    )
    assert error().endswith("settings.engine.kind: 'x' is not one of ['gemm', 'gtest', 'dispatcher']")
    add(bundled, "backends: {second: {driver: ck}}")
    assert (
        error()
        == "error: this needs one back end whose driver is ck, but the matrix has 2; name one with --backend"
    )
