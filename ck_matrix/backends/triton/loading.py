"""Finds the function that a space names, in the root and nowhere else."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import linecache
import sys
from pathlib import Path, PurePosixPath

from ck_matrix.backends.triton.contract import Refused, Setup, Trial, Vendor
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import Job, Problem

__all__ = ["describe", "entry_point"]

_imported: dict[str, dict[Path, bytes]] = {}
"""For each top-level package of kernels in this process, the files that it was imported from."""


def entry_point(job: Job) -> tuple[PurePosixPath, str]:
    """The file and the function in `settings.kernel`."""
    file, _, function = str(job.settings.get("kernel", "")).partition(":")
    path = PurePosixPath(file)
    where = f"the Triton space of {job.target.cell.op}"
    if path.suffix != ".py" or not function.isidentifier():
        raise InputError(f"{where} needs `settings: {{kernel: FILE.py:FUNCTION}}`")
    if str(path) not in job.sources:
        raise InputError(f"{where} must list {path} under `sources`, so that editing it rebuilds")
    return path, function


def describe(root: Path, job: Job, problem: Problem, vendor: Vendor, compute_units: int) -> Trial:
    path, function = entry_point(job)
    parts = path.with_suffix("").parts
    _claim(parts[0], root, {root / source: (root / source).read_bytes() for source in job.sources})
    module = importlib.import_module(".".join(parts))
    if not hasattr(module, function):
        functions = dict(inspect.getmembers(module, inspect.isfunction))
        raise InputError(f"{path}: {unknown('function', function, functions)}")
    params = {**job.target.params, **job.derived}
    setup = Setup(params, _Sizes(problem.sizes), job.attributes, vendor, compute_units)
    trial: Trial = getattr(module, function)(setup)
    return trial


class _Sizes(dict[str, object]):
    def __missing__(self, name: str) -> object:
        raise Refused(f"the problem gives no size {name!r}")


def _claim(package: str, root: Path, sources: dict[Path, bytes]) -> None:
    """Make `package` mean the root's, as its files are now, though another be installed or loaded."""
    known = _imported.get(package, {})
    same_root = bool(known) and all(path.is_relative_to(root) for path in known)
    if same_root and all(known.get(path, content) == content for path, content in sources.items()):
        known.update(sources)
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
    _imported.pop(package, None)
    importlib.invalidate_caches()
    linecache.clearcache()
    # Bytecode is dated to the second, so it could outlive a quick edit.
    sys.dont_write_bytecode = True
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    spec = importlib.machinery.PathFinder.find_spec(package, [str(root)])
    assert spec is not None  # its files were just read
    if spec.loader is None:  # a folder without __init__.py, whose path Python would look up anew
        spec.submodule_search_locations = [str(root / package)]
    module = sys.modules[package] = importlib.util.module_from_spec(spec)
    if spec.loader is not None:
        spec.loader.exec_module(module)
    _imported[package] = sources
