"""Start a root from a test suite, and keep its saved list of cases up to date."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix.api.starting import write_root
from ck_matrix.backends.devices import detect_gpus
from ck_matrix.backends.protocol import Context, Listing
from ck_matrix.backends.registry import driver_of
from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.files import Folder, MemoryTree, write_atomically
from ck_matrix.load.cases import cases_file, dump_cases, read_cases
from ck_matrix.load.matrix import load_backends, load_matrix
from ck_matrix.load.suite import op_of
from ck_matrix.model.cases import Case, describe_staleness
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import BackendEntry
from ck_matrix.sample.cases import default_budget

__all__ = ["Collection", "collect", "init_from_suite", "matrix_in_memory"]

_AXIS_NAMES = ("dtype", "layout", "type")
_MOST_COLUMNS = 24
_LONGEST_HEADING = 24

_MATRIX = """\
# yaml-language-server: $schema=schema.json
# The ops, the axes' values and the targets come from {cases}, which `ck-matrix collect` writes.
# Add notes, known failures and labels here, as in any matrix.
format: 1
{device}
backends:
  {driver}:
    suite:
      ops: {grouping}  # what names an op: file, function, class or mark
      axes: {axes}  # the tests' parameters that become columns of the table
{sources}    settings: {settings}
    run_timeout: 600  # seconds for one case
"""
_DEVICE = """
axes:
  gpu: {{device: true, values: {values}}}
"""
_TIERS = """\
format: 1
tiers:
  daily: {{budget: {budget}}}  # cases for each device
  pr: {{budget: {budget}}}
"""


@dataclass(frozen=True, slots=True)
class Collection:
    """What `collect` found for one back end."""

    backend: str
    file: Path
    cases: int
    changes: str
    """How the suite differs from the list that was saved, in words. Empty if it does not."""
    is_stale: bool
    """Whether the file was, or with `check` is, out of date. Labels and marks count too."""
    errors: Mapping[str, str]
    """By test file. The saved cases of such a file are kept."""


def collect(root: Path, backend: str | None = None, *, check: bool = False) -> list[Collection]:
    """Save the cases of each suite, or with `check` only compare them. This imports the suite's code."""
    files = Folder(root)
    entries = [
        entry for entry in load_backends(files).values() if entry.has_suite and backend in (None, entry.name)
    ]
    if not entries:
        which = f"the back end {backend} has no" if backend else "no back end has a"
        raise InputError(f"{which} `suite`; `ck-matrix init --pytest PATH` or `--gtest PROGRAM` starts one")
    collections = []
    for entry in entries:
        listing = _list_cases(root, entry)
        try:
            saved = read_cases(files, entry.name)
        except InputError:  # it is missing, or a merge has left its markers in it
            saved = []
        # A file that skips as a whole here, as for want of a library, may have its cases elsewhere.
        cases = [*listing.cases, *filter(listing.leaves_out, saved)]
        path, text = files.inside(cases_file(entry.name)), dump_cases(cases)
        is_stale = text != dump_cases(saved) or not saved
        if is_stale and not check:
            write_atomically(path, text)
        changes = describe_staleness(saved, cases)
        collections.append(Collection(entry.name, path, len(cases), changes, is_stale, listing.errors))
    return collections


def init_from_suite(
    out: Path | str,
    driver: str,
    paths: Sequence[Path | str],
    *,
    arguments: Sequence[str] = (),
    force: bool = False,
) -> Matrix:
    """Make `out` a root for a `pytest` suite at `paths`, or for the `gtest` programs at `paths`.

    `arguments` are given to the test runner whenever it lists or runs the cases.
    """
    root = Path(out).absolute()
    names = []
    for path in paths:
        if not Path(path).exists():
            raise InputError("there is no such file or folder", Location(str(path)))
        names.append(Path(os.path.relpath(path, root)).as_posix())
        if driver == "pytest" and names[-1].startswith(".."):
            raise InputError(f"lies outside {out}; start the root in a folder above it", Location(str(path)))
    settings: dict[str, Any] = {"paths" if driver == "pytest" else "programs": names}
    settings |= {"arguments": list(arguments)} if arguments else {}
    root.mkdir(parents=True, exist_ok=True)
    listing = _list_cases(
        root, BackendEntry(driver, driver, True, {}, settings, Location(""), has_suite=True)
    )
    if listing.errors:
        faults = [Fault(error, Location(file)) for file, error in listing.errors.items()]
        advice = "mend these files, or leave them out by ending the command with `-- --ignore=FILE`"
        raise InputError([*faults, Fault(advice)])

    archs = list(dict.fromkeys(gpu.arch for gpu in detect_gpus() if gpu.arch))
    files = _files(driver, listing.cases, settings, archs, listing.sources)
    files["sampling/tiers.yaml"] = _TIERS.format(budget=default_budget(listing.cases))
    if not (root / "reports" / ".gitignore").exists():
        files["reports/.gitignore"] = "runs/\nhistory.sqlite*\n"
    # Only the test files show through. An older matrix in the folder is `write_root`'s to deal with.
    matrix = load_matrix(MemoryTree(files | dict.fromkeys(listing.sources, "")))
    write_root(root, files, matrix, force)
    return matrix


def matrix_in_memory(cases: Sequence[Case]) -> Matrix:
    """What `init` would make of these cases, on no particular device."""
    # A subset of the suite must give each case the id that the whole does, so nothing is guessed from the
    # cases.
    files = _files("pytest", cases, {}, (), (), grouping="file", axes=["dtype"])
    return load_matrix(MemoryTree(files))


def _list_cases(root: Path, entry: BackendEntry) -> Listing:
    listing = driver_of(entry)(Context(root.absolute())).list_cases(entry.settings)
    if not listing.cases and not listing.errors:
        raise InputError(f"{entry.driver} finds no test case with the settings {json.dumps(entry.settings)}")
    return listing


def _files(
    driver: str,
    cases: Sequence[Case],
    settings: Mapping[str, Any],
    archs: Sequence[str],
    sources: Sequence[str],
    grouping: str | None = None,
    axes: Sequence[str] | None = None,
) -> dict[str, str]:
    text = _MATRIX.format(
        cases=cases_file(driver),
        device=_DEVICE.format(values=json.dumps(archs)) if archs else "",
        driver=driver,
        grouping=grouping or _grouping(driver, cases),
        axes=f"[{', '.join(_axes(cases) if axes is None else axes)}]",
        sources=f"      sources: {json.dumps(sources)}\n" if sources else "",
        settings=json.dumps(settings),
    )
    return {"matrix/matrix.yaml": text, cases_file(driver): dump_cases(cases)}


def _grouping(driver: str, cases: Sequence[Case]) -> str:
    """Marks, where nearly every function has one and they are finer than the files."""
    if driver == "gtest":
        return "class"
    functions = list({case.test: case for case in cases}.values())
    files = {case.file for case in functions}
    marked = [case for case in functions if case.marks]
    if len(marked) >= 0.8 * len(functions) and len({op_of(case, "mark") for case in marked}) > len(files):
        return "mark"
    return "file" if len(files) > 1 else "function"


def _axes(cases: Sequence[Case]) -> list[str]:
    """The usual names, where enough functions have them and their values make a readable table."""
    users = Counter(name for case in {case.test: case for case in cases}.values() for name in case.params)
    functions, axes = len({case.test for case in cases}), []
    for name in _AXIS_NAMES:
        values = {str(case.params[name]) for case in cases if name in case.params}
        is_readable = 0 < len(values) <= _MOST_COLUMNS and max(map(len, values)) <= _LONGEST_HEADING
        if is_readable and 5 * users[name] >= functions:
            axes.append(name)
    return axes
