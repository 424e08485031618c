"""Finds the function that a space names, in the root and nowhere else."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import linecache
import sys
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from types import ModuleType

from ck_matrix.backends.triton.contract import Refused, Setup, Trial, Vendor
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import Job, Problem

__all__ = ["describe", "entry_point"]

_imported: dict[str, dict[Path, bytes]] = {}
"""For each top-level package of kernels in this process, the files that it was imported from."""
_hidden: dict[str, ModuleType] = {}
"""Modules that other jobs declared, and that are kept out of `sys.modules` for the present job."""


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
    """Call the kernel's function, which describes the job at this problem."""
    path, function = entry_point(job)
    parts = path.with_suffix("").parts
    sources = {root / source: (root / source).read_bytes() for source in job.sources}
    _import_from_root(parts[0], root, sources)
    _hide_undeclared_modules(root, sources)
    module = importlib.import_module(".".join(parts))
    if not hasattr(module, function):
        functions = dict(inspect.getmembers(module, inspect.isfunction))
        raise InputError(f"{path}: {unknown('function', function, functions)}")
    params = {**job.target.params, **job.derived}
    setup = Setup(params, _Sizes(problem.sizes), job.attributes, vendor, compute_units)
    trial: Trial = getattr(module, function)(setup)
    return trial


class _Sizes(dict[str, object]):
    """A size that the problem lacks refuses the problem, where a KeyError would count as a crash."""

    def __missing__(self, name: str) -> object:
        raise Refused(f"the problem gives no size {name!r}")


def _hide_undeclared_modules(root: Path, sources: Collection[Path]) -> None:
    """Make a kernel that imports another's file without declaring it read that file, so that this is seen.

    The modules are put back for the jobs that do declare them, which is far quicker than importing again.
    """
    for files in _imported.values():
        for file in files:
            if not file.is_relative_to(root) or file.suffix != ".py":
                continue
            name = ".".join(file.relative_to(root).with_suffix("").parts)
            if file in sources and name in _hidden:
                sys.modules.setdefault(name, _hidden.pop(name))
            elif file not in sources and getattr(sys.modules.get(name), "__file__", None) == str(file):
                _hidden[name] = sys.modules.pop(name)


def _import_from_root(package: str, root: Path, sources: dict[Path, bytes]) -> None:
    """Make `package` mean the root's, as its files are now, though another be installed or loaded."""
    known = _imported.get(package, {})
    same_root = bool(known) and all(path.is_relative_to(root) for path in known)
    if same_root and all(known.get(path, content) == content for path, content in sources.items()):
        known.update(sources)
        return
    # It is not loaded yet, or is another root's, or a file was edited. Start afresh.
    _imported.pop(package, None)
    for modules in (sys.modules, _hidden):
        for name in list(modules):
            if name.partition(".")[0] == package:
                del modules[name]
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
