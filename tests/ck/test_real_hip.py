"""The stand-in compiled as real HIP for gfx942. `.ci/install-hip` installs a compiler that needs no ROCm.

The programs also run, since the stand-in does its arithmetic on the host.
"""

import os
import shutil
import struct

import pytest

from ck_matrix.backends.protocol import Verdict
from tests.helpers import edit

COMPILER = os.environ.get("CK_MATRIX_TEST_HIPCXX")
DEVICE_HEADER = "include/ck_tile/device.hpp"
pytestmark = pytest.mark.skipif(not COMPILER, reason="CK_MATRIX_TEST_HIPCXX names no HIP compiler")


def program_of(made):
    assert made.built.error == ""
    return (made.folder / made.built.facts["ck_name"]).read_bytes()


def test_the_flags_give_a_program_with_a_compressed_bundle_that_passes(ck, job_of, build):
    made = build(job_of(), compiler=COMPILER)
    assert b"CCOB" in program_of(made)  # the mark of a compressed offload bundle
    assert str(ck.checkout / DEVICE_HEADER) in made.built.inputs
    assert made.run().status == "passed"


def test_the_fingerprint_is_steady_and_sees_what_clang_takes_from_the_environment(
    job_of, prepared, monkeypatch
):
    job = job_of(settings={"compile": {"probed": []}})
    before = prepared(job, compiler=COMPILER).fingerprint(job)
    assert prepared(job, compiler=COMPILER).fingerprint(job) == before
    monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", "+-DMODE=2")
    assert prepared(job, compiler=COMPILER).fingerprint(job) != before


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_a_device_header_reaches_the_code_object_through_a_compiler_cache(
    ck, job_of, build, tmp_path, monkeypatch
):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    job = job_of(settings={"compile": {"probed": []}})
    first = program_of(build(job, compiler=COMPILER, launcher="ccache"))
    assert b"amdgcn-amd-amdhsa--gfx942" in first
    assert struct.pack("<f", 1234.5) in first

    edit(ck.checkout / DEVICE_HEADER, "1234.5f", "5432.25f")
    second = program_of(build(job, compiler=COMPILER, launcher="ccache"))
    assert struct.pack("<f", 5432.25) in second


def test_the_dispatchers_flags_give_a_library_that_passes(job_of, build):
    made = build(job_of(backend="ck-dispatcher", settings={"compile": {"probed": []}}), compiler=COMPILER)
    (library,) = made.folder.glob("*.so")
    assert b"amdgcn-amd-amdhsa--gfx942" in library.read_bytes()
    assert made.run() == Verdict("passed", metrics={"latency_ms": 0.5, "tflops": 2})
