import functools
import hashlib
import json
import os
import random
import re
import shlex
import shutil
import subprocess

import pytest

from ck_matrix import Project
from ck_matrix.export.formats import export_formats
from ck_matrix.model.plan import Plan
from ck_matrix.model.targets import Cell, Target
from tests.helpers import REPO, add, edit, results_of

AXES = ("dtype", "layout", "gfx")
TILE = [f"{group}_{axis}" for group in ("tile", "warp", "warp_tile") for axis in "mnk"]
PLAIN = "compv3_cshuffle_intrawave_False_False_False"
# One name of each op, as CK's CMake spells it, with the parameters that are not those of `target`.
NAMES = {
    f"gemm_universal_fp16_rcr_{PLAIN}_False_128x128x64_2x2x1_32x32x16": {"persistent": False},
    "gemm_multi_d_fp16_rcrr_mem_default_interwave_False_False_False_False_128x128x64_2x2x1_32x32x16": {
        "pipeline": "mem",
        "epilogue": "default",
        "scheduler": "interwave",
        "persistent": False,
    },
    "gemm_preshuffle_fp16_rcr_preshufflev2_cshuffle_default_False_False_False_True_64x64x64_2x2x1_16x16x32": {
        "pipeline": "preshufflev2",
        "scheduler": "default",
        "persistent": True,
    },
    "gemm_streamk_fp16_rcr_compv3_cshuffle_intrawave_atomic_False_False_False_True_"
    "128x128x64_2x2x1_32x32x16": {
        "reduction_strategy": "atomic",
        "persistent": True,
    },
    f"batched_gemm_fp16_rcr_{PLAIN}_64x64x64_2x2x1_16x16x32": {},
    "batched_contraction_fp16_rcr_compv4_cshuffle_intrawave_False_False_False_False_"
    "128x128x64_2x2x1_32x32x16": {
        "pipeline": "compv4",
        "persistent": False,
    },
    f"gemm_multi_abd_fp16_rcrr_{PLAIN}_False_128x128x64_2x2x1_32x32x16": {"persistent": False},
    f"grouped_gemm_fp8_rrr_{PLAIN}_True_64x64x64_2x2x1_16x16x32": {"persistent": True},
    "gemm_aquant_fp8_rcr_mem_default_intrawave_False_False_False_False_16x64x256_1x4x1_16x16x64": {
        "pipeline": "mem",
        "epilogue": "default",
        "a_preshuffle_quant": False,
    },
    f"gemm_bquant_fp8_rcr_{PLAIN}_True_16x64x256_1x4x1_16x16x64": {"b_preshuffle_quant": True},
    f"gemm_abquant_fp8_rcr_{PLAIN}_False_True_gsn128_16x64x256_1x4x1_16x16x64": {
        "a_preshuffle_quant": False,
        "b_preshuffle_quant": True,
        "group_size_n": 128,
    },
    f"gemm_rowcolquant_fp8_rcr_{PLAIN}_False_16x64x256_1x4x1_16x16x64": {},
    "gemm_tensor_quant_fp8_rcr_compv3_cshuffle_intrawave_False_False_True_False_64x64x64_1x4x1_16x16x32": {
        "pad_k": True,
        "persistent": False,
    },
    f"grouped_gemm_rowcolquant_fp8_rcr_{PLAIN}_False_128x128x128_2x2x1_32x32x32": {"persistent": False},
    f"grouped_gemm_tensorquant_bf8_rcr_{PLAIN}_False_128x128x128_2x2x1_32x32x32": {"persistent": False},
    "mx_gemm_fp4_rcr_comp_async_cshuffle_intrawave_False_False_False_False_64x64x256_2x2x1_16x16x128": {
        "pipeline": "comp_async",
        "persistent": False,
    },
}
UNIVERSAL = next(iter(NAMES))


def target(matrix, name, **changes):
    op, dtype, layout = re.match(r"(\w+?)_([bf][pf]\d+)_([rc]{3})", name).groups()
    cell = Cell.of(
        matrix.op(op).name, {"dtype": dtype, "layout": layout, "gfx": "gfx950" if "mx" in op else "gfx942"}
    )
    params = dict(zip(TILE, map(int, re.findall(r"\d+", name)[-9:]), strict=True))
    params |= {"pipeline": "compv3", "epilogue": "cshuffle", "scheduler": "intrawave", "k_block_per_cu": 1}
    params |= {"pad_m": False, "pad_n": False, "pad_k": False}
    return Target.of("ck", cell, params | NAMES[name] | changes, {})


@functools.cache
def bundled_project():
    return Project.open(REPO)


def export(name, plan):
    return bundled_project().export(name, plan, commit="abc123")


def plan_of(targets, backend="ck", device_axis="gfx"):
    return Plan(backend, "daily", "2026-06-15", 7, AXES, device_axis, tuple(targets))


@pytest.fixture
def examples(matrix):
    return plan_of(target(matrix, name) for name in NAMES)


def commands(script):
    """The -D options of each cmake command, by its build folder."""
    lines = [
        shlex.split(line) for line in script.replace("\\\n", "").splitlines() if line.startswith("cmake")
    ]
    return {words[6]: dict(word[2:].split("=", 1) for word in words[7:-1]) for words in lines}


def test_the_names_of_all_sixteen_ops(examples):
    files = export("ninja", examples)
    names = [text for name, text in files.items() if name.endswith("targets.txt")]
    assert sorted(names) == sorted(f"benchmark_{name}\n" for name in NAMES)


def test_a_manifest_has_cks_keys_and_hash(examples):
    hashed = (
        '{"epilogue": "cshuffle", "pad_k": false, "pad_m": false, "pad_n": false, "persistent": false, '
        '"pipeline": "compv3", "scheduler": "intrawave", "tile_k": 64, "tile_m": 128, "tile_n": 128, '
        '"warp_k": 1, "warp_m": 2, "warp_n": 2, "warp_tile_k": 16, "warp_tile_m": 32, "warp_tile_n": 32}'
    )
    shared = {"op": "gemm_multi_abd", "dtype": "fp16", "layout": "rcrr", "arch": "gfx942", "seed": 7}
    shared |= {"tier": "daily", "sampler_method": "ck-matrix", "git_sha": "abc123"}
    instance = {
        "instance_hash": hashlib.sha256(hashed.encode()).hexdigest()[:16],
        **shared,
        **json.loads(hashed),
    }
    manifest = json.loads(
        export("manifests", examples)["gfx942/chosen_instances_gemm_multi_abd_fp16_rcrr.json"]
    )
    assert manifest == {"version": "1.0", **shared, "instance_count": 1, "instances": [instance]}


@pytest.mark.parametrize(
    ("op", "listed", "only_hashed"),
    [
        ("batched_gemm", {}, {}),
        ("gemm_rowcolquant", {"persistent": False}, {}),
        ("gemm_aquant", {"persistent": False}, {}),
        ("gemm_bquant", {"persistent": True}, {}),
        ("gemm_streamk", {"persistent": True}, {"reduction_strategy": "atomic"}),
        ("gemm_abquant", {}, {"a_preshuffle_quant": False, "b_preshuffle_quant": True, "group_size_n": 128}),
    ],
)
def test_the_ops_whose_hash_has_other_traits(examples, op, listed, only_hashed):
    (text,) = [text for name, text in export("manifests", examples).items() if f"instances_{op}_" in name]
    (instance,) = json.loads(text)["instances"]
    common = {
        key: instance[key] for key in (*TILE, "pipeline", "epilogue", "scheduler", "pad_m", "pad_n", "pad_k")
    }
    digest = hashlib.sha256(json.dumps(common | listed | only_hashed, sort_keys=True).encode())
    assert instance["instance_hash"] == digest.hexdigest()[:16]
    assert {key: instance[key] for key in ("persistent", *only_hashed) if key in instance} == listed


def test_budget_files_count_the_plan(matrix):
    streamk = next(name for name in NAMES if "streamk" in name)
    targets = [target(matrix, UNIVERSAL), target(matrix, UNIVERSAL, tile_m=64), target(matrix, streamk)]
    files = export("budgets", plan_of(targets))
    assert json.loads(files.pop("gfx942/sampling_allocations.json")) == {
        "total_budget": 3,
        "active_ops": ["gemm_streamk", "gemm_universal"],
        "allocations": {"gemm_streamk": 1, "gemm_universal": 2},
        "weights_used": {"gemm_streamk": 0, "gemm_universal": float(matrix.weights["gemm_universal"].value)},
    }
    assert files == {"gfx942/gemm_streamk_budget.txt": "1", "gfx942/gemm_universal_budget.txt": "2"}


@pytest.mark.parametrize("name", ["cmake", "ninja", "manifests", "budgets", "github"])
def test_the_order_of_the_plan_changes_nothing(matrix, name):
    targets = [target(matrix, kernel, tile_m=size) for kernel in NAMES for size in (64, 128)]
    first = export(name, plan_of(targets))
    random.Random(1).shuffle(targets)
    assert export(name, plan_of(targets)) == first


def test_the_cmake_command_has_what_the_notes_need_and_no_other_op(cli, bundled):
    outcome = cli("export", "--format", "cmake", "--op", "gemm_universal,gemm_multi_d,fmha", root=bundled)
    by_folder = commands(outcome.stdout)
    assert list(by_folder) == ["build-gfx1201", "build-gfx90a", "build-gfx942", "build-gfx950"]
    options = by_folder["build-gfx942"]
    assert {name: value for name, value in options.items() if name.startswith("G") and value} == {
        "GPU_TARGETS": "gfx942",
        "GEMM_UNIVERSAL_DATATYPE": "fp16;fp8;bf16;bf8",
        "GEMM_UNIVERSAL_LAYOUT": "rcr;rrr;ccr;crr",
        "GEMM_MULTI_D_DATATYPE": "fp16",
        "GEMM_MULTI_D_LAYOUT": "rcrr;rrrr;ccrr;crrr",
        "GEMM_MULTI_D_ELEMENTWISE_FUNCTION": "mul",
    }
    assert sum(name.endswith("_DATATYPE") and not value for name, value in options.items()) == 17
    assert options["CONTRACTION_MULTI_ABD_DATATYPE"] == ""
    assert by_folder["build-gfx1201"]["GEMM_MULTI_D_DATATYPE"] == ""


def test_a_note_counts_only_for_its_own_cells(cli, bundled):
    def dtypes(dtype):
        script = cli("export", "--format", "cmake", "--dtype", dtype, "--gfx", "942", root=bundled).stdout
        return commands(script)["build-gfx942"]["GEMM_UNIVERSAL_DATATYPE"]

    assert dtypes("fp16") == "fp16"
    assert dtypes("bf8") == "fp16;fp8;bf16;bf8"


def test_a_notes_value_stays_one_word_for_the_shell(cli, bundled, tmp_path):
    value = 'a b\'; $(c) `d` "e"'
    edit(bundled / "matrix/notes.yaml", "needs: {GEMM_UNI", f"needs: {{EXTRA: {json.dumps(value)}, GEMM_UNI")
    cli("export", "--format", "cmake", "--gfx", "942", "--out", tmp_path / "configure.sh", root=bundled)
    (tmp_path / "cmake").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "cmake").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.defpath}", "CK_ROOT": "my ck"}
    words = subprocess.check_output(
        ["sh", tmp_path / "configure.sh", "-DMORE=1 2"], env=environment, text=True
    )
    assert {"my ck", f"-DEXTRA={value}", "-DMORE=1 2"} <= set(words.splitlines())


@pytest.mark.parametrize(
    ("needs", "message"),
    [
        ("{'A B': x}", "'A B' cannot be the name of a CMake variable"),
        ("{MODE: y}", "the notes need MODE to be both 'x' and 'y'; export fewer cells"),
    ],
)
def test_needs_that_no_command_can_meet(cli, bundled, needs, message):
    notes = [
        "  a: {text: A., when: {op: gemm_universal}, needs: {MODE: x}}",
        f"  b: {{text: B., when: {{op: batched_gemm}}, needs: {needs}}}",
    ]
    add(bundled, "\n".join(["notes:", *notes]))
    outcome = cli("export", "--format", "cmake", root=bundled)
    assert outcome.exit_code == 2
    assert outcome.stderr.splitlines()[-1] == f"error: {message}"


@pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("ninja")), reason="needs cmake and ninja")
def test_cmake_builds_exactly_the_plan_and_its_flags_then_serve_the_back_end(
    cli, ck, matrix, bundled, tmp_path
):
    abquant, streamk = (next(name for name in NAMES if op in name) for op in ("abquant", "streamk"))
    targets = [
        target(matrix, UNIVERSAL),
        target(matrix, UNIVERSAL, tile_m=64, persistent=True),
        target(matrix, UNIVERSAL, tile_n=64, k_block_per_cu=2),
        target(matrix, abquant, group_size_k=128),
        target(matrix, streamk),
    ]
    plan, out = tmp_path / "plan.json", tmp_path / "route b"
    plan_of(targets).save(plan)
    assert (
        cli("export", plan, "--format", "ninja", "--out", out, root=bundled).stderr
        == f"Wrote 9 files to {out}\n"
    )
    extra = [f"-DCMAKE_CXX_COMPILER={ck.rocm}/bin/amdclang++", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    environment = os.environ | {"CK_ROOT": str(ck.checkout), "GEMM_UNIVERSAL_CONFIG_FILE": "stale.json"}
    log = subprocess.check_output(["sh", out / "build.sh", *extra], env=environment, text=True)

    wanted = sorted(name for path in out.glob("*/*/targets.txt") for name in path.read_text().split())
    assert len(wanted) == 5
    assert ck.take("linked") == [f"gfx942 {name}" for name in wanted]
    assert "Configuring all of" not in log
    assert sorted(re.search(r"kBlockPerCu = (\d)", path.read_text())[1] for path in out.rglob("*.hpp")) == [
        *"11112"
    ]

    recorded = f"compile_commands={out}/gfx942/gemm_streamk/build"
    ck.edit("gemm", "gemm_benchmark.hpp", "#pragma once", "#pragma once\nstatic_assert(CONFIGURED_BY_CMAKE);")
    where = [
        "--tier",
        "smoke",
        "--op",
        "batched_gemm",
        "--gfx",
        "942",
        "--out",
        tmp_path / "run",
        "--build-only",
    ]
    cli("daily", "--backend", "ck", "--ck-root", ck.checkout, "--set", recorded, *where, root=bundled)
    assert [result["status"] for result in results_of(tmp_path / "run")] == ["built"]


def test_what_a_format_cannot_hold_is_named(matrix, caplog):
    fmha = Target.of("ck", Cell.of("fmha", {"dtype": "fp16", "gfx": "gfx942"}), {}, {})
    assert len(export("manifests", plan_of([fmha, target(matrix, UNIVERSAL)]))) == 1
    assert caplog.messages == ["Left out, since this format cannot express them: fmha"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--format ninja", "error: this format needs a plan; make one with `ck-matrix sample`"),
        ("--format cmak", "error: unknown format 'cmak'; did you mean 'cmake'?"),
        ("--format cmake --op fmha", "error: the selection holds nothing that this format can express"),
        (
            "--format cmake --backend triton",
            "error: this needs one back end whose driver is ck, but triton has another",
        ),
        ("PLAN --format budgets", "Error: budgets writes several files; name a folder with --out"),
        ("PLAN --format github --gfx 950", "error: the selection leaves no target of the plan"),
        (
            "OLD --format cmake",
            "error: the plan has gemm_universal int8 gfx942 rcr, "
            "which the matrix does not support; sample again",
        ),
    ],
)
def test_bad_requests(cli, matrix, bundled, words, message):
    plan_of([target(matrix, UNIVERSAL)]).save(bundled / "PLAN")
    cell = Cell.of("gemm_universal", {"dtype": "int8", "layout": "rcr", "gfx": "gfx942"})
    plan_of([Target.of("ck", cell, {}, {})]).save(bundled / "OLD")
    outcome = cli(
        "export", *(bundled / word if word.isupper() else word for word in words.split()), root=bundled
    )
    assert outcome.exit_code == 2
    assert outcome.stderr.splitlines()[-1] == message


def test_the_help_names_every_format(cli):
    assert set(export_formats()) <= set(
        re.findall(r"^  (\S+)  ", cli("export", "--help").stdout, re.MULTILINE)
    )
