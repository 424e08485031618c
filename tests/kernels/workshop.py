"""Builds and runs single Triton targets in two warm processes, as the scheduler would but without a cache."""

import functools
import importlib.util
import multiprocessing
import os
import random
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from ck_matrix.backends.protocol import Context
from ck_matrix.backends.triton import TritonBackend
from ck_matrix.backends.triton.devices import INTERPRETER
from ck_matrix.load.matrix import load_matrix
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.run.judging import unmet_expectations

ROOT = Path(__file__).parents[2]

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")


@functools.cache
def resolver():
    return Resolver(load_matrix(ROOT), "triton")


@functools.cache
def cells():
    return supported_cells(resolver().matrix)


def short_name(cell):
    return cell.op.rpartition("/")[2]


def job_of(target, other_resolver=None):
    (job,) = make_jobs(other_resolver or resolver(), [target]).jobs
    return job


def any_target(cell, other_resolver=None):
    """One that is random, but the same in every run."""
    chosen = other_resolver or resolver()
    position = random.Random(cell.id).randrange(chosen.count(cell))
    return chosen.targets_at(cell, chosen.points(cell).nth([position]))[0]


def find(op, **wanted):
    """The job of the op's first target, and so one of its smallest, with these values."""
    for cell in cells():
        fits = all(wanted.get(axis, value) == value for axis, value in cell.coordinates)
        if short_name(cell) == op and fits:
            for target in resolver().all_targets(cell):
                if wanted.items() <= {**cell.values, **target.params}.items():
                    return job_of(target)
    raise LookupError(f"{op} has no target with {wanted}")


def with_edit(folder, file, old, new):
    """A root that holds a copy of the kernels, with one change."""
    shutil.copytree(ROOT / "kernels", folder / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    path = folder / "kernels" / file
    text = path.read_text("utf-8")
    assert text.count(old) == 1, f"{old!r} occurs {text.count(old)} times in {file}"
    path.write_text(text.replace(old, new), "utf-8")
    return folder


def _set_environment(environment):
    os.environ.update(environment)


class Worker(ProcessPoolExecutor):
    def call(self, function, *arguments):
        return self.submit(function, *arguments).result()


def new_worker(interpreting=False):
    """For a test whose kernel reads undeclared files, which a worker remembers for good."""
    environment = INTERPRETER.environment if interpreting else TritonBackend.build_environment
    return Worker(1, multiprocessing.get_context("spawn"), _set_environment, (dict(environment),))


_shared_worker = functools.cache(new_worker)


def in_worker(function, *arguments, interpreting=False):
    return _shared_worker(interpreting).call(function, *arguments)


def build(job, root=ROOT, worker=None):
    """What was built, and which of the job's expectations it misses."""
    worker = worker or _shared_worker(False)
    with tempfile.TemporaryDirectory() as folder:
        built = worker.call(TritonBackend(Context(root)).build, job, Path(folder))
        return built, built.error or unmet_expectations(job.expectations, built, Path(folder))


def interpret(job, root=ROOT):
    """The verdict on each problem, as it is asked for."""
    run = TritonBackend(Context(root)).run
    return (in_worker(run, job, problem, root, INTERPRETER, interpreting=True) for problem in job.problems)
