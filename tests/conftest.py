import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from ck_matrix.cli import main

REPO = Path(__file__).parents[1]

collect_ignore = ["roots"]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CK_MATRIX_CACHE", str(tmp_path / "build-cache"))
    monkeypatch.delenv("CK_MATRIX_HISTORY", raising=False)


@pytest.fixture(scope="session")
def reference():
    """Published tables, configs and models that may be measured against but not shipped."""
    folder = Path(os.environ.get("CK_MATRIX_REFERENCE", REPO.parent / "shared" / "reference"))
    if not folder.is_dir():
        pytest.skip("the reference material is not here; CK_MATRIX_REFERENCE names its folder")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Runs the command line in this process. A traceback fails the test."""

    def invoke(*words, root=None):
        arguments = [*(["--root", root] if root else []), *words]
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return invoke


@pytest.fixture
def bundled(tmp_path):
    root = tmp_path / "bundled"
    for name in ("matrix", "sampling", "kernels"):
        shutil.copytree(REPO / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
    return root


@pytest.fixture
def tiny(tmp_path):
    return Path(shutil.copytree(REPO / "tests" / "roots" / "tiny", tmp_path / "tiny"))


@pytest.fixture
def suite(tmp_path):
    """A pytest suite of 43 cases that knows nothing of ck-matrix."""
    return Path(shutil.copytree(REPO / "tests" / "roots" / "suite", tmp_path / "suite"))


@pytest.fixture
def adopted(cli, suite):
    """The same suite as a root."""
    assert cli("init", suite, "--pytest", suite / "tests").exit_code == 0
    return suite
