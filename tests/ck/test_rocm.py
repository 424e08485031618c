import pytest

from ck_matrix.backends.protocol import Device
from ck_matrix.backends.rocm import find_gpus
from ck_matrix.errors import InputError


@pytest.fixture(autouse=True)
def three_gpus(ck, monkeypatch):
    monkeypatch.setenv("STANDIN_GPUS", "gfx942 gfx90a gfx942")


def test_each_gpu_is_a_device_and_the_cpu_is_not():
    assert find_gpus() == [
        Device("gfx942 (Stand-in, GPU 0)", "gfx942", {"HIP_VISIBLE_DEVICES": "0"}),
        Device("gfx90a (Stand-in, GPU 1)", "gfx90a", {"HIP_VISIBLE_DEVICES": "1"}),
        Device("gfx942 (Stand-in, GPU 2)", "gfx942", {"HIP_VISIBLE_DEVICES": "2"}),
    ]


@pytest.mark.parametrize(
    ("variable", "value", "left"),
    [
        ("HIP_VISIBLE_DEVICES", "2, 1", ["1", "2"]),
        ("HIP_VISIBLE_DEVICES", "GPU-4", ["2"]),
        ("HIP_VISIBLE_DEVICES", "-1", []),
        ("HIP_VISIBLE_DEVICES", "", []),
        ("HIP_VISIBLE_DEVICES", "0,-1,2", ["0"]),
        ("HIP_VISIBLE_DEVICES", "1,7,0", ["1"]),
        ("HIP_VISIBLE_DEVICES", "none,1", []),
        ("CUDA_VISIBLE_DEVICES", "1", ["1"]),
        ("CUDA_VISIBLE_DEVICES", "", []),
    ],
)
def test_gpus_that_the_user_hid_stay_unused(monkeypatch, variable, value, left):
    monkeypatch.setenv(variable, value)
    assert [gpu.environment["HIP_VISIBLE_DEVICES"] for gpu in find_gpus()] == left


def test_without_the_driver_there_is_no_gpu_and_a_reason(monkeypatch, caplog):
    monkeypatch.setenv("STANDIN_GPUS", "")
    assert find_gpus() == []
    assert caplog.messages == [
        "No GPU will be used: rocminfo ended with exit status 1: "
        "ROCk module is NOT loaded, possibly no GPU devices"
    ]


def test_without_rocminfo_there_is_no_gpu_and_a_reason(ck, monkeypatch, caplog):
    (ck.rocm / "bin/rocminfo").unlink()
    monkeypatch.setenv("PATH", str(ck.rocm))
    assert find_gpus() == []
    assert caplog.messages == ["No GPU will be used: rocminfo was not found."]


def test_an_empty_hip_list_wins_over_cudas_and_is_explained(monkeypatch, caplog):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert find_gpus() == []
    assert caplog.messages == ["No GPU will be used: HIP_VISIBLE_DEVICES='' hides them all."]


@pytest.mark.parametrize("variable", ["HSA_OVERRIDE_GFX_VERSION", "HSA_OVERRIDE_GFX_VERSION_2"])
def test_a_gpu_that_poses_as_another_is_refused(monkeypatch, variable):
    monkeypatch.setenv(variable, "9.4.2")
    with pytest.raises(InputError, match=f"{variable} makes a GPU pose as another"):
        find_gpus()
