"""Fixtures that call CK's drivers as the scheduler does, or run them through the command line."""

import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from ck_matrix.backends.protocol import Context
from ck_matrix.backends.registry import driver_of
from ck_matrix.errors import InputError
from ck_matrix.load.spaces import overlay
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from tests.helpers import results_of
from tests.standin.fixtures import ck, matrix

__all__ = ["ck", "matrix"]


@pytest.fixture
def job_of(matrix):
    """The job of an op's first target, with any parameters and settings replaced."""

    def first_job(op="gemm_universal", gfx="gfx942", settings=None, dtype=None, backend="ck", **params):
        resolver = Resolver(matrix, backend)
        where = {"op": op, "gfx": gfx} | ({"dtype": dtype} if dtype else {})
        cell = supported_cells(matrix, matrix.selector(where))[0]
        (job,) = make_jobs(resolver, [next(resolver.all_targets(cell))]).jobs
        target = replace(job.target, params={**job.target.params, **params})
        return replace(job, target=target, settings=overlay(job.settings, settings or {}))

    return first_job


@pytest.fixture
def prepared(ck, matrix):
    """The driver as a worker gets it. Keywords are its options."""

    def prepare(*jobs, config=None, **options):
        driver = driver_of(matrix.backend(jobs[0].target.backend))
        backend = driver(Context(Path(), {"ck_root": str(ck.checkout), **options}, config))
        backend.prepare(jobs)
        return pickle.loads(pickle.dumps(backend))

    return prepare


@pytest.fixture
def refusal(prepared):
    """The message with which the driver refuses to start."""

    def message(*jobs, **options):
        with pytest.raises(InputError) as caught:
            prepared(*jobs, **options)
        return str(caught.value)

    return message


class Build:
    """A finished build. Its folder has been moved, as the cache would move it."""

    def __init__(self, backend, job, parent):
        folder = Path(tempfile.mkdtemp(prefix="a build", dir=parent))
        self.backend, self.job = backend, job
        self.built = backend.build(job, folder)
        self.folder = folder.rename(f"{folder} moved")

    def run(self, problem=None):
        before = self._times()
        verdict = self.backend.run(self.job, problem or self.job.problems[0], self.folder, device=None)
        assert self._times() == before, "a run must not change the build"
        return verdict

    def header(self):
        (path,) = self.folder.glob("*.hpp")
        return path.read_text()

    def _times(self):
        return {path: path.stat().st_mtime_ns for path in self.folder.rglob("*")}


@pytest.fixture
def build(prepared, tmp_path):
    return lambda job, **options: Build(prepared(job, **options), job, tmp_path)


@pytest.fixture
def daily(cli, ck, bundled, tmp_path):
    """Runs `daily` on the stand-in. The outcome also has the `results`, or None if there are none."""

    def run(*words, backend="ck"):
        out = Path(tempfile.mkdtemp(dir=tmp_path), "a run")
        common = ["--backend", backend, "--ck-root", ck.checkout, "--date", "2026-06-15", "--out", out]
        outcome = cli("daily", *common, *words, root=bundled)
        outcome.results = results_of(out) if (out / "results.json").exists() else None
        return outcome

    return run
