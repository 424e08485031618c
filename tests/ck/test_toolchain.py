"""Finding the checkout and the compiler, settling the flags, and refusing to start without them."""

import json
import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ck_matrix.backends.protocol import Context
from ck_matrix.ck.backend import CkBackend
from ck_matrix.model.targets import Cell

INLINING_FLAGS = {"-amdgpu-early-inline-all=true", "-amdgpu-function-calls=false"}


@pytest.fixture
def compile_flags(build, capfd):
    """Builds the job, and returns the words of its compile command."""

    def words(job, **options):
        assert build(job, **options).built.error == ""
        (line,) = [line for line in capfd.readouterr().out.splitlines() if " -c " in line]
        return shlex.split(line)

    return words


@pytest.mark.parametrize(
    ("gfx", "number"),
    [("gfx90a", "0x090A"), ("gfx942", "0x0942"), ("gfx950", "0x0950"), ("gfx1201", "0x1201")],
)
def test_the_host_code_is_told_the_gpu(job_of, compile_flags, gfx, number):
    flags = compile_flags(job_of(gfx=gfx))
    assert f"-DCK_CMAKE_GPU_TARGET_IDS={number}" in flags
    assert "-DDPP_KERNELS" not in flags


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("AMD clang version 19.0.0git", INLINING_FLAGS),
        (
            "clang version 17.0.0 (https://github.com/RadeonOpenCompute/llvm-project roc-6.0.0)",
            INLINING_FLAGS,
        ),
        ("Debian clang version 19.1.7", set()),
    ],
)
def test_only_amds_compiler_gets_the_inlining_flags(job_of, compile_flags, monkeypatch, version, expected):
    monkeypatch.setenv("STANDIN_COMPILER_VERSION", version)
    assert INLINING_FLAGS.intersection(compile_flags(job_of())) == expected


def test_the_standin_notices_the_wrong_fp8_format(job_of, build):
    job = job_of(gfx="gfx950", settings={"compile": {"gfx": {"gfx950": ["-DCK_TILE_USE_WMMA=0"]}}})
    assert build(job).built.error.endswith('error: #error "host and device disagree on the fp8 format"')


def test_a_probed_flag_is_used_only_where_the_compiler_takes_it(job_of, compile_flags):
    flags = compile_flags(job_of())
    assert "--lsr-drop-solution=1" in flags
    assert "-amdgpu-coerce-illegal-types=1" not in flags


def test_added_flags_are_split_as_a_shell_would(job_of, build, capfd):
    build(job_of(), flags="'-DMINE=a b'", link_flags="-lm")
    log = capfd.readouterr().out
    assert " '-DMINE=a b' " in log
    assert " -lm -o benchmark_" in log


def test_the_versions_of_the_tools_are_known(job_of, prepared):
    versions = prepared(job_of()).tool_versions()
    assert versions == {"compiler": "AMD clang version 19 (stand-in)", "rocm": "6.4.0-standin"}


def test_the_checkout_may_come_from_the_environment_and_lie_in_the_monorepo(ck, tmp_path, monkeypatch):
    (tmp_path / "projects").mkdir()
    inner = ck.checkout.rename(tmp_path / "projects/composablekernel")
    monkeypatch.setenv("CK_ROOT", str(tmp_path))
    assert CkBackend(Context(Path())).code_under_test() == inner


def test_building_only_looks_for_no_gpu(ck, job_of):
    backend = CkBackend(Context(Path(), {"ck_root": str(ck.checkout)}, build_only=True))
    assert backend.prepare([job_of()]) == []
    assert ck.take("asked") == []


def test_the_memory_of_a_build_is_given_in_gib():
    assert CkBackend(Context(Path(), {"memory_per_build": "0.5"})).memory_per_build == 1 << 29


def test_hipcc_serves_where_there_is_no_other_and_hipcxx_wins(ck, job_of, prepared, monkeypatch):
    job = job_of()
    hipcc = (ck.rocm / "bin/amdclang++").rename(ck.rocm / "bin/hipcc")
    monkeypatch.setenv("PATH", os.defpath)
    assert str(hipcc) in prepared(job).fingerprint(job)
    chosen = shutil.copy(hipcc, str(ck.rocm / "bin/chosen"))
    monkeypatch.setenv("HIPCXX", chosen)
    assert chosen in prepared(job).fingerprint(job)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ck_root": ""}, "no CK checkout: pass --ck-root PATH or set CK_ROOT"),
        ({"ck_root": "{rocm}"}, "{rocm} is not a CK checkout: it has no tile_engine/ops"),
        ({"compiler": "{rocm}/cc"}, "the compiler {rocm}/cc was not found, or is not executable"),
        (
            {"launcher": "'{rocm}/cache' -v"},
            "the compiler launcher {rocm}/cache was not found, or is not executable",
        ),
        ({"emulator": "'{rocm}/sim' -v"}, "the emulator {rocm}/sim was not found, or is not executable"),
        ({"python": "{rocm}"}, "the Python interpreter {rocm} was not found, or is not executable"),
        ({"compilr": "cc"}, "--set: unknown option 'compilr'; did you mean 'compiler'?"),
        ({"flags": "'-g"}, "--set flags: no closing quotation"),
        ({"memory_per_build": "2G"}, "--set memory_per_build: '2G' is not a number of GiB"),
        ({"memory_per_build": "inf"}, "--set memory_per_build: 'inf' is not a number of GiB"),
        (
            {"flags": "--offload-arch=gfx1"},
            "{rocm}/bin/amdclang++ cannot compile an empty file for gfx942: "
            "amdclang++: error: invalid target ID 'gfx1'",
        ),
    ],
)
def test_bad_options(ck, job_of, refusal, options, message):
    given = {name: value.format(rocm=ck.rocm) for name, value in options.items()}
    assert refusal(job_of(), **given) == message.format(rocm=ck.rocm)


def test_many_missing_files_are_one_error(ck, job_of, refusal):
    shutil.rmtree(ck.checkout / "tile_engine/ops/gemm")
    assert refusal(job_of(), job_of(), job_of(gfx="gfx950"), job_of("batched_gemm")) == (
        f"the checkout {ck.checkout} lacks "
        "tile_engine/ops/gemm/batched_gemm/batched_gemm_benchmark_single.cpp, "
        "tile_engine/ops/gemm/batched_gemm/batched_gemm_instance_builder.py, "
        "tile_engine/ops/gemm/gemm_universal/gemm_universal_benchmark_single.cpp and 1 more"
    )


def test_missing_googletest_is_found_before_any_work(ck, job_of, refusal):
    shutil.rmtree(ck.rocm / "include/gtest")
    assert refusal(job_of("multi_reduce2d")) == (
        "reduce needs -lgtest_main -lgtest: amdclang++: error: unable to find library -lgtest"
    )


@pytest.mark.parametrize(
    ("op", "values", "message"),
    [
        ("flatmm", {}, "the ck back end does not know where flatmm is built; add it to settings.ops"),
        (
            "gemm_universal",
            {"gfx": "gfx1250"},
            "the ck back end has no flags for gfx1250; add them to settings.compile.gfx",
        ),
        (
            "gemm_universal",
            {"dtype": "../fp16"},
            "gemm_universal ../fp16 gfx942 rcr: CK needs a plain word on the axis dtype",
        ),
    ],
)
def test_a_cell_that_the_settings_do_not_describe(job_of, refusal, op, values, message):
    job = job_of()
    cell = Cell.of(op, job.target.cell.values | values)
    assert refusal(replace(job, target=replace(job.target, cell=cell))) == message


def test_a_parameter_that_cannot_go_into_a_name(job_of, refusal):
    assert refusal(job_of(pipeline="a b")) == (
        "gemm_universal fp16 gfx942 rcr: CK needs a number or a plain word for the parameter pipeline"
    )


def test_a_misspelt_setting(job_of, refusal):
    assert refusal(job_of(settings={"ops": {"gemm_universal": {"trait": []}}})) == (
        "the ck back end's settings.ops.gemm_universal: "
        "Additional properties are not allowed ('trait' was unexpected)"
    )


def write_database(ck, folder, gpus=("gfx942",)):
    """A compilation database as a tool other than CMake may write it: argument lists, with relative paths."""
    source = os.path.relpath(ck.path("batched_gemm", "{op}_benchmark_single.cpp"), folder)
    arguments = [
        *(str(ck.rocm / "bin/amdclang++"), "-x", "hip", "-std=c++20", "-DRECORDED"),
        *("-DCK_TILE_USE_WMMA=0", "-DCK_CMAKE_GPU_TARGET_IDS=0x0942"),
        *(f"--offload-arch={gfx}" for gfx in gpus),
        *("-Ick checkout/include", "-I", "ck checkout/tile_engine/ops", "-Iold", "-include", "old/one.hpp"),
        *('-DBATCHED_GEMM_SINGLE_INSTANCE_HPP="old/one.hpp"', "-MD", "-MF", "o.d", "-o", "o.o", "-c", source),
    ]
    entries = [{"file": "other.cpp"}, {"directory": str(folder), "file": source, "arguments": arguments}]
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return str(folder)


def test_recorded_flags_serve_another_op(ck, job_of, compile_flags, tmp_path):
    flags = compile_flags(job_of(), compile_commands=write_database(ck, tmp_path))
    assert "-DRECORDED" in flags
    for leftover in ("-DNDEBUG", "/old", "one.hpp", "batched", " o.o"):
        assert leftover not in " ".join(flags)


def test_recorded_flags_must_be_for_this_gpu_alone(ck, job_of, refusal, tmp_path):
    assert refusal(job_of(), compile_commands=write_database(ck, tmp_path, ("gfx942", "gfx950"))) == (
        "no command in compile_commands.json is for gfx942 alone; configure with -DGPU_TARGETS=gfx942"
    )


def test_recorded_flags_must_be_for_this_checkout(ck, job_of, refusal, tmp_path):
    twin = shutil.copytree(ck.checkout, ck.checkout.with_name("twin"))
    assert refusal(job_of(), compile_commands=write_database(ck, tmp_path), ck_root=str(twin)) == (
        f"{tmp_path / 'compile_commands.json'}: compiles no tile engine instance of {twin}"
    )


def test_a_file_that_is_no_compilation_database(job_of, refusal, tmp_path):
    path = tmp_path / "compile_commands.json"
    path.write_text('{"file": 1}')
    assert refusal(job_of(), compile_commands=str(path)) == f"{path}: not a compilation database"
