"""A build is reused only while nothing that went into it has changed."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import edit

DEVICE_HEADER = "include/ck_tile/device.hpp"
needs_ccache = pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")


@pytest.fixture
def fingerprint(job_of, prepared):
    def of_job(op="gemm_universal", **options):
        job = job_of(op)
        return json.dumps(prepared(job, **options).fingerprint(job))

    return of_job


@pytest.fixture
def statuses(daily):
    """Runs one target, and says how it ended and whether its build came from the cache."""

    def run(*words):
        where = ["--op", "batched_gemm", "--gfx", "942"]
        (result,) = daily("--tier", "smoke", *where, "--build-only", *words).results
        return "cached" if result["cached"] else result["status"]

    return run


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_a_build_reports_what_it_read(ck, job_of, build):
    inputs = sorted({Path(name).resolve() for name in build(job_of()).built.inputs})
    assert "stdio.h" in {path.name for path in inputs}
    assert [str(path.relative_to(ck.checkout)) for path in inputs if path.is_relative_to(ck.checkout)] == [
        "include/ck_tile/core.hpp",
        DEVICE_HEADER,
        "tile_engine/ops/gemm/gemm_benchmark.hpp",
        "tile_engine/ops/gemm/gemm_instance_builder.py",
        "tile_engine/ops/gemm/gemm_universal/gemm_universal_benchmark_single.cpp",
        "tile_engine/ops/gemm/gemm_universal/gemm_universal_instance_builder.py",
        "tile_engine/ops/gemm/gemm_universal/gemm_universal_profiler.hpp",
        "tile_engine/ops/gemm/gemm_validation_utils.py",
    ]


def test_what_a_builder_reads_from_elsewhere_in_the_checkout_is_watched(ck, job_of, build):
    reading = f"import sys; sys.path.append({str(ck.checkout / 'dispatcher/python')!r}); import fmha_utils"
    ck.edit("gemm", "gemm_instance_builder.py", "import itertools", f"import itertools\n{reading}")
    assert str(ck.checkout / "dispatcher/python/fmha_utils.py") in build(job_of()).built.inputs


def test_odd_characters_in_the_path_survive_the_dependency_file(ck, job_of, build):
    odd = ck.checkout.rename(ck.checkout.with_name("c#k $HOME 'é'"))
    assert str(odd / "include/ck_tile/core.hpp") in build(job_of(), ck_root=str(odd)).built.inputs


def test_a_header_that_is_reached_through_a_link_and_up_again_is_watched(ck, job_of, build, tmp_path):
    (tmp_path / "elsewhere/inner").mkdir(parents=True)
    header = tmp_path / "elsewhere/above.h"
    header.write_text("// It lies above the folder that the link leads to.\n")
    (ck.checkout / "include/link").symlink_to(tmp_path / "elsewhere/inner")
    ck.edit("gemm_universal", "{op}_profiler.hpp", "#pragma once", '#pragma once\n#include "link/../above.h"')
    assert header in {Path(name).resolve() for name in build(job_of()).built.inputs}


def test_a_build_reports_where_it_looked_for_headers(ck, job_of, build, tmp_path, monkeypatch):
    monkeypatch.setenv("CPATH", str(tmp_path / "not made yet"))
    searched = set(map(Path, build(job_of()).built.searched))
    assert tmp_path / "not made yet" in searched
    assert ck.checkout / "tile_engine/include" in searched
    assert ck.checkout / "tile_engine/ops/gemm/gemm_universal" in searched


def test_a_header_that_only_device_code_includes_rebuilds(ck, statuses):
    assert statuses() == "built"
    assert statuses() == "cached"
    edit(ck.checkout / DEVICE_HEADER, "#pragma once", "#error broken")
    assert statuses() == "build-failed"


def test_a_new_header_that_hides_another_rebuilds(ck, statuses):
    assert statuses() == "built"
    (ck.checkout / "tile_engine/include/ck_tile").mkdir(parents=True)
    (ck.checkout / "tile_engine/include/ck_tile/core.hpp").write_text("#error hidden\n")
    assert statuses() == "build-failed"


def test_the_fingerprint_holds_while_only_the_runs_change(fingerprint, monkeypatch):
    before = fingerprint()
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    assert fingerprint(arguments="-repeat=1") == before


@pytest.mark.parametrize(
    "options", [{"flags": "-g"}, {"link_flags": "-s"}, {"config": '{"extra": 1}'}], ids=str
)
def test_options_are_in_the_fingerprint(fingerprint, options):
    assert fingerprint(**options) != fingerprint()


def test_another_checkout_has_another_fingerprint(ck, fingerprint):
    twin = shutil.copytree(ck.checkout, ck.checkout.with_name("twin"))
    assert fingerprint(ck_root=str(twin)) != fingerprint()


@pytest.mark.parametrize(
    "variable", ["CPATH", "HIPCC_COMPILE_FLAGS_APPEND", "CCC_OVERRIDE_OPTIONS", "STANDIN_COMPILER_VERSION"]
)
def test_the_toolchains_environment_is_in_the_fingerprint(fingerprint, monkeypatch, variable):
    before = fingerprint()
    monkeypatch.setenv(variable, "changed")
    assert fingerprint() != before


@pytest.mark.parametrize("role", ["compiler", "launcher"])
def test_what_a_wrapper_adds_is_in_the_fingerprint(ck, fingerprint, tmp_path, monkeypatch, role):
    compiler = f"'{ck.rocm}/bin/amdclang++'" if role == "compiler" else ""
    wrapper = write_script(tmp_path / "wrapper", f'exec {compiler} "$@" -DMODE=$SITE_MODE')
    monkeypatch.setenv("SITE_MODE", "1")
    before = fingerprint(**{role: wrapper})
    monkeypatch.setenv("SITE_MODE", "2")
    assert fingerprint(**{role: wrapper}) != before


def test_a_response_file_is_in_the_fingerprint(fingerprint, tmp_path):
    flags = tmp_path / "flags.rsp"
    flags.write_text("-DMODE=1")
    before = fingerprint(flags=f"@{flags}")
    flags.write_text("-DMODE=2")
    assert fingerprint(flags=f"@{flags}") != before


def test_a_static_library_is_in_the_fingerprint(fingerprint, tmp_path):
    library = tmp_path / "libsite.a"
    library.write_text("1")
    before = fingerprint(link_flags=f"-L{tmp_path} -lsite")
    library.write_text("2")
    assert fingerprint(link_flags=f"-L{tmp_path} -lsite") != before


def test_a_compiler_that_will_not_say_what_it_runs_is_never_trusted(ck, fingerprint, tmp_path, caplog):
    script = f"""case "$*" in *"-###"*) exit 1;; esac\nexec '{ck.rocm}/bin/amdclang++' "$@\""""
    wrapper = write_script(tmp_path / "wrapper", script)
    assert fingerprint(compiler=wrapper) != fingerprint(compiler=wrapper)
    assert caplog.messages[0].startswith("No build will be reused: ")


def test_a_new_file_among_fmhas_sources_is_in_the_fingerprint(ck, fingerprint):
    before = fingerprint("fmha")
    (ck.checkout / "dispatcher/python/json.py").touch()
    assert fingerprint("fmha") != before


@pytest.fixture
def ccache_hits(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("CCACHE_STATSLOG", str(tmp_path / "statistics"))
    return lambda: (tmp_path / "statistics").read_text().count("_cache_hit\n")


@needs_ccache
def test_a_compiler_cache_hits_from_one_build_folder_to_the_next(
    job_of, build, ccache_hits, monkeypatch, capfd
):
    first = build(job_of(), launcher="ccache").built
    monkeypatch.setenv("CMAKE_CXX_COMPILER_LAUNCHER", "env;ccache")
    assert build(job_of()).built == first
    assert ccache_hits() == 1
    assert "--offload-compress" not in capfd.readouterr().out


@needs_ccache
def test_a_compiler_cache_misses_after_a_device_header_changes(ck, job_of, build, ccache_hits):
    build(job_of(), launcher="ccache")
    edit(ck.checkout / DEVICE_HEADER, "1234.5f", "5432.1f")
    assert build(job_of(), launcher="ccache").built.error == ""
    assert ccache_hits() == 0
