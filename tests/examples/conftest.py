import shutil

import pytest

from tests.helpers import REPO, results_of


@pytest.fixture
def example(tmp_path):
    """Makes a scratch copy of an example's root."""

    def copy(name):
        leave = shutil.ignore_patterns("__pycache__", "runs", "history.sqlite*")
        return shutil.copytree(REPO / "examples" / name, tmp_path / name, ignore=leave)

    return copy


@pytest.fixture
def smoke(cli, tmp_path):
    """Runs the smoke tier on the cells with the given values. Gives the exit status and the results."""

    def run(root, *words, **where):
        filters = [word for axis, value in where.items() for word in ("--where", f"{axis}={value}")]
        out = tmp_path / "run"
        done = cli("daily", "--tier", "smoke", "--seed", 1, "--out", out, *words, *filters, root=root)
        assert done.exit_code != 2, done.stderr
        return done.exit_code, results_of(out)

    return run
