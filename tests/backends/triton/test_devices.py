"""Finding GPUs, with a stand-in for PyTorch. It shows the decisions, not that a real card works."""

import os
import shutil
import subprocess
import sys

import pytest

from ck_matrix.backends.protocol import Context, Device
from ck_matrix.backends.triton import TritonBackend
from ck_matrix.backends.triton.cards import Card
from ck_matrix.backends.triton.devices import find_gpus
from ck_matrix.errors import InputError
from tests.kernels.workshop import ROOT, find, in_worker, needs_triton

pytestmark = needs_triton

TORCH = """
from types import SimpleNamespace as Space

__version__ = "2.11.0"
version = Space(hip={hip!r}, cuda={cuda!r})
cards = [Space(**card) for card in {cards!r}]
cuda = Space(device_count=lambda: len(cards), get_device_properties=cards.__getitem__)
ones = lambda *_, **__: Space(item=lambda: 1)
"""
MI300X = {
    "name": "AMD Instinct MI300X",
    "gcnArchName": "gfx942:sramecc+:xnack-",
    "warp_size": 64,
    "multi_processor_count": 304,
    "shared_memory_per_block": 65536,
}
MI210 = {**MI300X, "name": "", "gcnArchName": "gfx90a:sramecc+:xnack-"}
H100 = {
    "name": "NVIDIA H100",
    "major": 9,
    "minor": 0,
    "warp_size": 32,
    "multi_processor_count": 132,
    "shared_memory_per_block_optin": 232448,
}
CUDA_BUILD = '__version__ = "2.11.0"; hip = None; cuda = "13.0"'
ADVICE = "; or pass `--set device=interpreter` to run on the CPU."


def rocm(*cards):
    return TORCH.format(hip="7.0", cuda=None, cards=cards)


def cuda(*cards):
    return TORCH.format(hip=None, cuda="13.0", cards=cards)


def prepared(jobs, **options):
    backend = TritonBackend(Context(ROOT, options))
    return backend, backend.prepare(jobs)


def places(gfxs, **options):
    jobs = [find("batched_gemm", gfx=gfx) for gfx in gfxs]
    backend, devices = prepared(jobs, **options)
    return [[(device.name, device.arch) for device in backend.choose_devices(job, devices)] for job in jobs]


def failure(**options):
    with pytest.raises(InputError) as raised:
        places(["gfx942"], **options)
    return str(raised.value)


def test_amd_cards_take_their_own_targets_and_those_that_fit(machine):
    machine(rocm(MI300X, MI210, MI300X))
    new, old = ("AMD Instinct MI300X", "gfx942"), ("gfx90a", "gfx90a")
    assert places(["gfx942", "gfx90a", "gfx1201", "gfx950"]) == [
        [new, new],
        [old],
        [new, old, new],
        [("interpreter", None)],
    ]


def test_an_amd_card_that_poses_as_another_is_refused(machine, monkeypatch):
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION_1", "9.4.2")
    machine(rocm(MI300X))
    assert (
        failure() == "HSA_OVERRIDE_GFX_VERSION_1 makes a GPU pose as another, so a pass would prove nothing"
    )


def test_each_gpu_has_a_worker_of_its_own(machine):
    machine(rocm(MI300X, MI300X))
    _, devices = prepared([find("batched_gemm", gfx="gfx942")])
    assert [device.environment["CK_MATRIX_GPU"] for device in devices] == ["0", "1"]
    assert all(device.exclusive for device in devices)


def test_the_versions_of_the_tools_that_are_used_are_given(machine):
    machine(rocm(MI300X))
    jobs = [find("batched_gemm", gfx="gfx942")]
    triton = in_worker(triton_version)
    assert prepared(jobs)[0].tool_versions() == {"Triton": triton, "PyTorch": "2.11.0", "ROCm": "7.0"}
    assert prepared(jobs, device="interpreter")[0].tool_versions() == {"Triton": triton}


def triton_version():
    import triton

    return triton.__version__


CUDA_DRIVER = """
#include <string.h>
int cuInit(int flags) { return INIT_STATUS; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "NVIDIA H100"); return 0; }
int cuDeviceGetAttribute(int *value, int key, int device) {
    *value = key == 10 ? 32 : key == 16 ? 132 : key == 75 ? 9 : key == 97 ? 232448 : 0;
    return 0;
}
"""


@pytest.fixture
def cuda_driver(tmp_path, monkeypatch):
    def install(init_status):
        command = [
            "cc",
            "-shared",
            "-xc",
            f"-DINIT_STATUS={init_status}",
            "-o",
            tmp_path / "libcuda.so.1",
            "-",
        ]
        subprocess.run(command, input=CUDA_DRIVER, text=True, check=True)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    return install


def test_an_nvidia_card_is_found_without_importing_pytorch(machine, cuda_driver):
    machine("raise ImportError('too slow')", version=CUDA_BUILD)
    cuda_driver(0)
    ((device, card),) = find_gpus()
    assert device.name == "NVIDIA H100"
    assert card == Card("nvidia", "sm_90", wave_size=32, lds_bytes=232448, compute_units=132)


def test_pytorch_is_asked_where_nvidias_driver_fails(machine, cuda_driver):
    machine("raise RuntimeError('the driver is too old')", version=CUDA_BUILD)
    cuda_driver(35)
    assert "PyTorch failed: RuntimeError: the driver is too old" in failure()


def test_a_gpu_that_its_worker_cannot_open_ends_the_run(machine, cuda_driver, user_root):
    machine("raise ImportError('broken')", version=CUDA_BUILD)
    cuda_driver(0)
    done, _ = user_root.run()
    assert done.exit_code == 2
    assert "A GPU cannot be used: PyTorch failed: ImportError: broken" in done.stderr


def test_a_worker_that_cannot_open_its_gpu_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="A GPU cannot be used: PyTorch failed: ModuleNotFoundError"):
        TritonBackend(Context(ROOT)).warm_up(Device("NVIDIA H100", "sm_90"))


def test_an_nvidia_card_takes_every_target(machine):
    machine(cuda(H100))
    assert places(["gfx90a", "gfx950"]) == [[("NVIDIA H100", "sm_90")]] * 2


def test_the_cpu_can_be_asked_for(machine, monkeypatch):
    machine("raise ImportError('broken')", ["kfd"])
    assert places(["gfx942"], device="interpreter") == [[("interpreter", None)]]
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "")
    assert places(["gfx942"]) == [[("interpreter", None)]]


def test_with_no_gpu_the_cpu_serves_unless_a_gpu_is_demanded(machine):
    machine(cuda())
    assert places(["gfx942"]) == [[("interpreter", None)]]
    assert failure(device="gpu") == "--set device=gpu: this machine shows no GPU"


def test_a_gpu_that_pytorch_does_not_see_is_reported(machine, cuda_driver):
    machine(cuda(), ["kfd"], CUDA_BUILD)
    cuda_driver(100)
    assert failure() == (
        "An AMD GPU cannot be used: PyTorch 2.11.0, built for CUDA, does not see it. "
        f"Install PyTorch for ROCm, with the Triton that it brings{ADVICE}"
    )


def test_a_gpu_without_pytorch_is_reported(machine, monkeypatch):
    machine("", ["nvidia0"])
    monkeypatch.setitem(sys.modules, "torch", None)
    assert failure().startswith(f"An NVIDIA GPU cannot be used: {sys.executable} has no PyTorch. Install")


def test_a_device_file_that_is_closed_to_the_user_is_reported(machine, monkeypatch):
    machine(rocm(), ["kfd"])
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert failure().endswith(f"kfd. Join the group that owns that file{ADVICE}")


def test_a_driver_fault_is_reported(machine):
    machine(
        rocm(MI300X) + "def ones(*_, **__): raise RuntimeError('invalid device function\\nTry debugging.')"
    )
    assert failure().startswith(
        "A GPU cannot be used: PyTorch failed: RuntimeError: invalid device function. Check"
    )


def test_a_missing_c_compiler_is_reported(machine, monkeypatch):
    machine(rocm(MI300X))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert failure().startswith("A GPU cannot be used: Triton needs a C compiler")


def differences(backend, job, arch):
    from ck_matrix.backends.triton.compiling import Compiler

    card = backend._cards[arch]
    return Compiler(card, is_native=arch == job.device).differences(
        backend._describe(job, job.problems[0], card)
    )


@pytest.mark.parametrize(
    ("torch", "arch", "files"),
    [
        (rocm(MI300X), "gfx942", ["gfx942.hsaco"]),
        (rocm(MI210), "gfx90a", ["gfx90a.hsaco", "gfx942.hsaco"]),
        (cuda(H100), "sm_90", ["gfx942.hsaco", "sm_90.cubin"]),
    ],
    ids=["own", "amd", "nvidia"],
)
def test_the_build_also_compiles_for_the_card_at_hand(machine, tmp_path, torch, arch, files):
    machine(torch)
    job, folder = find("gemm_universal", gfx="gfx942", dtype="fp8"), tmp_path / "build"
    folder.mkdir()
    backend, _ = prepared([job])
    assert in_worker(backend.build, job, folder).error == ""
    binaries = [path for path in folder.iterdir() if path.read_bytes().startswith(b"\x7fELF")]
    assert sorted(path.name.split("-")[1] + path.suffix for path in binaries) == files
    assert backend.fingerprint(job) != prepared([job], device="interpreter")[0].fingerprint(job)
    foreign = (
        f"compiled for {arch}",
        "OCP float8_e4m3fn in place of float8_e4m3fnuz",
        "without the AMD option matrix_instr_nonkdim",
    )
    assert in_worker(differences, backend, job, arch) == (() if arch == "gfx942" else foreign)
