import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from ck_matrix.cli import main

REPO = Path(__file__).parents[1]
REFERENCE = Path(os.environ.get("CK_MATRIX_REFERENCE", REPO.parent / "shared" / "reference"))

collect_ignore = ["roots"]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CK_MATRIX_CACHE", str(tmp_path / "build-cache"))
    monkeypatch.delenv("CK_MATRIX_HISTORY", raising=False)


@pytest.fixture(scope="session")
def reference():
    """Published tables, configs and models that may be measured against but not shipped."""
    if not REFERENCE.is_dir():
        assert "CK_MATRIX_REFERENCE" not in os.environ, f"CK_MATRIX_REFERENCE: {REFERENCE} is no folder"
        pytest.skip("the reference material is not here; CK_MATRIX_REFERENCE names its folder")
    return REFERENCE


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the reference material is at hand, no test of it may quietly skip."""
    report = yield
    if report.skipped and "reference" in item.fixturenames and REFERENCE.is_dir():
        report.outcome, report.longrepr = (
            "failed",
            f"it skipped, though {REFERENCE} is there: {report.longrepr}",
        )
    return report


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
