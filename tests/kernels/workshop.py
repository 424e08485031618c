"""Builds and runs single Triton targets in two warm processes, as the scheduler would but without a cache."""

import functools
import importlib.util
import random
import shutil
import tempfile
from pathlib import Path

import loky
import pytest

from ck_matrix.backends.protocol import Context
from ck_matrix.backends.triton import TritonBackend
from ck_matrix.backends.triton.devices import INTERPRETER
from ck_matrix.load.matrix import load_matrix
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.run.evidence import unmet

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


def job_of(target, of=None):
    (job,) = make_jobs(of or resolver(), [target]).jobs
    return job


def any_target(cell, of=None):
    of = of or resolver()
    return of.targets(cell, [random.Random(cell.id).randrange(of.count(cell))])[0]


def find(op, **wanted):
    """The job of the op's first target, and so one of its smallest, with these values."""
    for cell in cells():
        if short_name(cell) == op and all(
            wanted.get(axis, value) == value for axis, value in cell.coordinates
        ):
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


@functools.cache
def _worker(interpreting):
    environment = INTERPRETER.environment if interpreting else TritonBackend.build_environment
    return loky.ProcessPoolExecutor(1, env={**environment, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"})


def in_worker(function, *arguments, interpreting=False):
    return _worker(interpreting).submit(function, *arguments).result()


def build(job, root=ROOT):
    """What was built, and which of the job's expectations it misses."""
    with tempfile.TemporaryDirectory() as folder:
        built = in_worker(TritonBackend(Context(root)).build, job, Path(folder))
        return built, built.error or unmet(job.expectations, built, Path(folder))


def interpret(job, root=ROOT):
    """The verdict on each problem, as it is asked for."""
    run = TritonBackend(Context(root)).run
    return (in_worker(run, job, problem, root, INTERPRETER, interpreting=True) for problem in job.problems)
