"""Fixtures for the tests that need a checkout."""

import pytest

from ck_matrix.load.matrix import load_matrix
from ck_matrix.load.root import bundled_root
from tests.standin import make

__all__ = ["ck", "matrix"]

OUTSIDE_INFLUENCES = (
    "CK_ROOT",
    "CMAKE_CXX_COMPILER_LAUNCHER",
    "CUDA_VISIBLE_DEVICES",
    "HIPCXX",
    "HIP_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
    "PYTHONDONTWRITEBYTECODE",
)


@pytest.fixture
def ck(tmp_path, monkeypatch):
    """A fresh stand-in, whose ROCm is the one in use and has one gfx942 and one gfx950."""
    standin = make(tmp_path)
    for name in OUTSIDE_INFLUENCES:
        monkeypatch.delenv(name, raising=False)
    for name, value in standin.environment("gfx942", "gfx950").items():
        monkeypatch.setenv(name, value)
    return standin


@pytest.fixture(scope="session")
def matrix():
    return load_matrix(bundled_root())
