import json
import shutil
from pathlib import Path

import pytest

from ck_matrix.backends.triton import devices
from ck_matrix.load.matrix import load_matrix
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver


class UserRoot:
    """A scratch copy of a user's root, which holds one small kernel."""

    def __init__(self, root, cli):
        self.root, self._cli = root, cli

    def edit(self, old, new, file="custom/squares.py"):
        path = self.root / file
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    def job(self, number="single"):
        resolver = Resolver(load_matrix(self.root))
        (cell,) = (cell for cell in supported_cells(resolver.matrix) if cell.get("number") == number)
        return make_jobs(resolver, resolver.all_targets(cell)).jobs[0]

    def run(self, *words, numbers=("single",)):
        """The command's outcome, and its results by number format."""
        targets = [f"--target=triton:squares:gfx942:{number}:width=64" for number in numbers]
        out = self.root / "out"
        shutil.rmtree(out, ignore_errors=True)
        done = self._cli("run", *targets, "--out", out, "--jobs", 1, *words, root=self.root)
        results = (
            json.loads((out / "results.json").read_text("utf-8"))["results"] if done.exit_code < 2 else []
        )
        return done, {result["number"]: result for result in results}


@pytest.fixture
def user_root(tmp_path, cli):
    pytest.importorskip("ml_dtypes")
    return UserRoot(Path(shutil.copytree(Path(__file__).with_name("root"), tmp_path / "root")), cli)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives this machine other device files, and a stand-in for PyTorch with the text given."""
    folder = tmp_path / "machine"
    (folder / "dev").mkdir(parents=True)
    monkeypatch.setattr(devices, "DEVICE_FOLDER", folder / "dev")
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)

    def equip(torch, nodes=(), version='__version__ = "2.11.0"; hip = "7.0"; cuda = None'):
        for node in nodes:
            (folder / "dev" / node).touch()
        (folder / "torch").mkdir()
        (folder / "torch/__init__.py").write_text(torch, "utf-8")
        (folder / "torch/version.py").write_text(version, "utf-8")
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")

    return equip
