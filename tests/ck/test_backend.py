"""The driver, called as the scheduler calls it, on the stand-in."""

import json
import os
import pickle
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from ck_matrix.backends.protocol import Context, Verdict
from ck_matrix.ck.backend import CkBackend
from ck_matrix.errors import InputError
from ck_matrix.load.spaces import overlay
from ck_matrix.model.targets import Cell, Problem
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver

DISPATCHER = "../../../dispatcher/python/fmha_utils.py"


@pytest.fixture
def job_of(matrix):
    def first_job(op="gemm_universal", gfx="gfx942", settings=None, dtype=None, **params):
        resolver = Resolver(matrix, "ck")
        where = {"op": op, "gfx": gfx} | ({"dtype": dtype} if dtype else {})
        cell = supported_cells(matrix, matrix.selector(where))[0]
        (job,) = make_jobs(resolver, [next(resolver.all_targets(cell))]).jobs
        target = replace(job.target, params={**job.target.params, **params})
        return replace(job, target=target, settings=overlay(job.settings, settings or {}))

    return first_job


@pytest.fixture
def prepared(ck):
    def prepare(*jobs, config=None, **options):
        backend = CkBackend(Context(Path(), {"ck_root": str(ck.checkout), **options}, config))
        backend.prepare(jobs)
        return pickle.loads(pickle.dumps(backend))

    return prepare


@pytest.fixture
def build(prepared, tmp_path):
    def build_and_move(job, **options):
        backend, folder = prepared(job, **options), Path(tempfile.mkdtemp(prefix="a build", dir=tmp_path))
        built = backend.build(job, folder)
        return backend, built, folder.rename(f"{folder} moved")

    return build_and_move


def run(backend, job, folder, problem=None):
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    verdict = backend.run(job, problem or job.problems[0], folder, device=None)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before
    return verdict


def header_in(folder):
    (header,) = folder.glob("*.hpp")
    return header.read_text()


def refusal(prepared, *jobs, **options):
    with pytest.raises(InputError) as caught:
        prepared(*jobs, **options)
    return str(caught.value)


def test_a_build_reports_what_it_read(ck, job_of, build):
    _, built, _ = build(job_of())
    assert sorted(str(Path(path).relative_to(ck.checkout)) for path in built.inputs) == [
        "include/ck_tile/core.hpp",
        "tile_engine/ops/gemm/gemm_benchmark.hpp",
        "tile_engine/ops/gemm/gemm_instance_builder.py",
        "tile_engine/ops/gemm/gemm_universal/gemm_universal_benchmark_single.cpp",
        "tile_engine/ops/gemm/gemm_universal/gemm_universal_instance_builder.py",
        "tile_engine/ops/gemm/gemm_universal/gemm_universal_profiler.hpp",
        "tile_engine/ops/gemm/gemm_validation_utils.py",
    ]


def test_odd_characters_in_the_path_survive_the_dependency_file(ck, job_of, build):
    odd = ck.checkout.rename(ck.checkout.with_name("c#k $HOME 'é'"))
    _, built, _ = build(job_of(), ck_root=str(odd))
    assert str(odd / "include/ck_tile/core.hpp") in built.inputs


def test_values_outside_the_name_reach_the_builder(job_of, build):
    job = replace(
        job_of("gemm_multi_d", k_block_per_cu=3), needs={"GEMM_MULTI_D_ELEMENTWISE_FUNCTION": "add"}
    )
    _, _, folder = build(job, config='{"k_block_per_cu": 9, "num_d_tensors": 2, "problem": {}}')
    assert "kBlockPerCu = 3;" in header_in(folder)
    assert '"elementwise_function": "add"' in header_in(folder)
    assert json.loads((folder / "config.json").read_text())["num_d_tensors"] == 2


def test_arguments_are_added_but_cannot_switch_verification_off(ck, job_of, build):
    ck.plant("gemm_universal", "WRONG")
    backend, _, folder = build(job := job_of(), arguments="-repeat=77 -verify=0")
    assert run(backend, job, folder).status == "wrong"
    assert ck.take("ran")[0].startswith("0 77 ")


def test_only_a_padded_kernel_takes_ragged_sizes(job_of, build):
    statuses = []
    for padded in (False, True):
        backend, _, folder = build(job := job_of(pad_m=padded))
        statuses.append(run(backend, job, folder, Problem({"m": 100, "n": 768, "k": 768})).status)
    assert statuses == ["refused", "passed"]


def test_a_builder_that_drops_the_padding_fails_the_build(job_of, build):
    _, built, _ = build(job_of("gemm_multi_d", pad_n=True))
    assert built.error == "gemm_multi_d_instance_builder.py wrote kPadN = false, but the target has true"


def test_a_builder_that_rejects_its_flags_fails_the_build(job_of, build):
    _, built, _ = build(job_of("streamk_gemm", settings={"ops": {"streamk_gemm": {"gpu_flag": "--gpu"}}}))
    assert built.error == (
        "gemm_streamk_instance_builder.py ended with exit status 2: "
        "gemm_streamk_instance_builder.py: error: the following arguments are required: --gpu_targets"
    )


def test_a_builder_that_writes_another_header_fails_the_build(job_of, build):
    _, built, _ = build(job_of(settings={"engine": {"header_prefix": "other_"}}))
    assert built.error.startswith("gemm_universal_instance_builder.py did not write other_fp16_rcr_")


def test_the_standin_notices_the_wrong_fp8_format(job_of, build):
    _, built, _ = build(
        job_of(gfx="gfx950", settings={"compile": {"gfx": {"gfx950": ["-DCK_TILE_USE_WMMA=0"]}}})
    )
    assert built.error.endswith('error: #error "host and device disagree on the fp8 format"')


def test_a_probed_flag_is_used_only_where_the_compiler_takes_it(job_of, build, capfd):
    build(job_of(), flags="'-DMINE=a b'", link_flags="-lm")
    log = capfd.readouterr().out
    assert "-mllvm --lsr-drop-solution=1" in log
    assert "coerce-illegal-types" not in log
    assert " '-DMINE=a b' " in log
    assert " -lm -o benchmark_" in log


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_a_compiler_cache_hits_from_one_build_folder_to_the_next(job_of, build, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("CCACHE_STATSLOG", str(tmp_path / "statistics"))
    first = build(job_of(), launcher="ccache")[1]
    monkeypatch.setenv("CMAKE_CXX_COMPILER_LAUNCHER", "env;ccache")
    assert build(job_of())[1] == first
    assert (tmp_path / "statistics").read_text().count("_cache_hit\n") == 1
    assert "--offload-compress" not in capfd.readouterr().out


def test_what_decides_a_build_is_in_the_fingerprint(ck, job_of, prepared, monkeypatch):
    job = job_of()
    twin = shutil.copytree(ck.checkout, ck.checkout.with_name("twin"))
    changes = [{}, {"flags": "-g"}, {"link_flags": "-s"}, {"config": '{"extra": 1}'}, {"ck_root": str(twin)}]
    prints = [json.dumps(prepared(job, **change).fingerprint(job)) for change in changes]
    assert json.dumps(prepared(job, arguments="-repeat=1").fingerprint(job)) == prints[0]
    monkeypatch.setenv("STANDIN_COMPILER_VERSION", "20")
    assert len({*prints, json.dumps(prepared(job).fingerprint(job))}) == len(changes) + 1


def test_a_failing_reduce_test_is_named(ck, job_of, build):
    header = ck.checkout / "test/ck_tile/reduce/test_multi_reduce2d_impl.hpp"
    header.write_text(header.read_text().replace("i <= length", "i < length"))
    backend, built, folder = build(job := job_of("multi_reduce2d"))
    assert (built.facts, str(header) in built.inputs) == ({"programs": 2}, True)
    assert run(backend, job, folder) == Verdict(
        "wrong", "test_multiops_multiblock_128x128_4x1_32x128_8x8_4x8x8: Reduce.multiops_multiblock failed"
    )


def test_a_reduce_config_with_no_test_fails_the_build(ck, job_of, build):
    ck.edit("reduce", "configs/default_multi_reduce_config.json", "[4, 8, 8]", "")
    _, built, _ = build(job_of("multi_reduce2d"))
    assert built.error == "reduce_instance_builder.py lists no test for multiops_multiblock"


def test_fmha_builds_the_cells_dtype_outside_the_checkout(ck, job_of, build):
    before = ck.snapshot()
    backend, built, folder = build(job := job_of("fmha", dtype="bf16"))
    assert sorted(path.name for path in folder.glob("kernels/*")) == [
        "fmha_fwd_bf16_no.so",
        "fmha_fwd_bf16_top_left.so",
    ]
    assert str(ck.checkout / "include/ck_tile/core.hpp") in built.inputs
    assert not [path for path in folder.rglob("*") if path.is_symlink()]
    assert run(backend, job, folder) == Verdict("passed", metrics={"latency_ms": 0.5, "tflops": 2})
    assert ck.snapshot() == before


@pytest.mark.parametrize(
    ("name", "old", "new", "error"),
    [
        (DISPATCHER, "return True", "return 'top' in name", "fmha_benchmark.py compiled 1 of 2 kernels"),
        ("configs/fwd_ci.json", '"no", "top_left"', "", "fmha_benchmark.py compiled 0 of 0 kernels"),
        (
            "configs/fwd_ci.json",
            "trait_config",
            "traits",
            "configs/fwd_ci.json is not a JSON object with a trait_config",
        ),
    ],
)
def test_fmha_must_compile_every_kernel(ck, job_of, build, name, old, new, error):
    ck.edit("fmha", name, old, new)
    assert build(job_of("fmha"))[1].error == error


def test_an_fmha_driver_that_dies_leaves_no_report(ck, job_of, build):
    ck.edit("fmha", DISPATCHER, 'return "PASS"', "raise OSError('no GPU')")
    backend, _, folder = build(job := job_of("fmha"))
    assert run(backend, job, folder) == Verdict("crashed", "exit status 1: OSError: no GPU")


def test_the_checkout_may_come_from_the_environment_and_lie_in_the_monorepo(ck, tmp_path, monkeypatch):
    (tmp_path / "projects").mkdir()
    inner = ck.checkout.rename(tmp_path / "projects/composablekernel")
    monkeypatch.setenv("CK_ROOT", str(tmp_path))
    assert CkBackend(Context(Path())).code_under_test() == inner


def test_building_only_looks_for_no_gpu(ck, job_of):
    backend = CkBackend(
        Context(Path(), {"ck_root": str(ck.checkout), "memory_per_build": "0.5"}, build_only=True)
    )
    assert (backend.prepare([job_of()]), ck.take("asked"), backend.memory_per_build) == ([], [], 1 << 29)


def test_hipcc_serves_where_there_is_no_other_and_hipcxx_wins(ck, job_of, prepared, monkeypatch):
    job = job_of()
    hipcc = (ck.rocm / "bin/amdclang++").rename(ck.rocm / "bin/hipcc")
    monkeypatch.setenv("PATH", os.defpath)
    assert str(hipcc) in prepared(job).fingerprint(job)
    monkeypatch.setenv("HIPCXX", mine := shutil.copy(hipcc, str(ck.rocm / "bin/mine")))
    assert mine in prepared(job).fingerprint(job)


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
def test_bad_options(ck, job_of, prepared, options, message):
    given = {name: value.format(rocm=ck.rocm) for name, value in options.items()}
    assert refusal(prepared, job_of(), **given) == message.format(rocm=ck.rocm)


def test_many_missing_files_are_one_error(ck, job_of, prepared):
    shutil.rmtree(ck.checkout / "tile_engine/ops/gemm")
    assert refusal(prepared, job_of(), job_of(), job_of(gfx="gfx950"), job_of("batched_gemm")) == (
        f"the checkout {ck.checkout} lacks "
        "tile_engine/ops/gemm/batched_gemm/batched_gemm_benchmark_single.cpp, "
        "tile_engine/ops/gemm/batched_gemm/batched_gemm_instance_builder.py, "
        "tile_engine/ops/gemm/gemm_universal/gemm_universal_benchmark_single.cpp and 1 more"
    )


def test_missing_googletest_is_found_before_any_work(ck, job_of, prepared):
    shutil.rmtree(ck.rocm / "include/gtest")
    assert refusal(prepared, job_of("multi_reduce2d")) == (
        "reduce needs -lgtest_main -lgtest: amdclang++: error: unable to find library -lgtest"
    )


def test_what_the_settings_do_not_describe(job_of, prepared):
    job = job_of()

    def elsewhere(op="gemm_universal", **values):
        return replace(job, target=replace(job.target, cell=Cell.of(op, job.target.cell.values | values)))

    assert [
        refusal(prepared, one)
        for one in (
            elsewhere("flatmm"),
            elsewhere(gfx="gfx1250"),
            elsewhere(dtype="../fp16"),
            job_of(pipeline="a b"),
            job_of(settings={"ops": {"gemm_universal": {"trait": []}}}),
        )
    ] == [
        "the ck back end does not know where flatmm is built; add it to settings.ops",
        "the ck back end has no flags for gfx1250; add them to settings.compile.gfx",
        "gemm_universal ../fp16 gfx942 rcr: CK needs a plain word on the axis dtype",
        "gemm_universal fp16 gfx942 rcr: CK needs a number or a plain word for the parameter pipeline",
        "the ck back end's settings.ops.gemm_universal: "
        "Additional properties are not allowed ('trait' was unexpected)",
    ]


def database(ck, tmp_path, gpus=("gfx942",), op="batched_gemm"):
    """As a tool other than CMake may write it: argument lists, with relative paths."""
    source = os.path.relpath(ck.path(op, "{op}_benchmark_single.cpp"), tmp_path)
    arguments = [
        *(str(ck.rocm / "bin/amdclang++"), "-x", "hip", "-std=c++20", "-DCK_TILE_USE_WMMA=0", "-DRECORDED"),
        *(f"--offload-arch={gfx}" for gfx in gpus),
        *("-Ick checkout/include", "-I", "ck checkout/tile_engine/ops", "-Iold", "-include", "old/one.hpp"),
        *('-DBATCHED_GEMM_SINGLE_INSTANCE_HPP="old/one.hpp"', "-MD", "-MF", "o.d", "-o", "o.o", "-c", source),
    ]
    entries = [{"file": "other.cpp"}, {"directory": str(tmp_path), "file": source, "arguments": arguments}]
    (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    return str(tmp_path)


def test_recorded_flags_serve_another_op(ck, job_of, build, tmp_path, capfd):
    _, built, _ = build(job_of(), compile_commands=database(ck, tmp_path))
    log = capfd.readouterr().out
    assert (built.error, "-DRECORDED" in log) == ("", True)
    assert not [word for word in ("-DNDEBUG", "/old", "one.hpp", "batched", " o.o") if word in log]


def test_recorded_flags_must_be_for_this_gpu_and_this_checkout(ck, job_of, prepared, tmp_path):
    folder, path = database(ck, tmp_path, ("gfx942", "gfx950")), tmp_path / "compile_commands.json"
    twin = shutil.copytree(ck.checkout, ck.checkout.with_name("twin"))
    assert refusal(prepared, job_of(), compile_commands=folder) == (
        "no command in compile_commands.json is for gfx942 alone; configure with -DGPU_TARGETS=gfx942"
    )
    assert refusal(prepared, job_of(), compile_commands=folder, ck_root=str(twin)) == (
        f"{path}: compiles no tile engine instance of {twin}"
    )
    path.write_text('{"file": 1}')
    assert refusal(prepared, job_of(), compile_commands=str(path)) == f"{path}: not a compilation database"
