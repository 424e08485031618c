"""See to it that a run in a copy tests that copy, and not the user's own code.

A library that was installed from the working tree, a search path that leads into it, or a program that was
built beforehand would give every commit the same result. Search paths and Python imports are redirected to
the copy. What cannot be redirected is refused.
"""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ck_matrix.commits.copies import CommitCopy
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Job
from ck_matrix.resolve.sources import words_of

__all__ = ["NotIsolatedError", "check_isolation", "redirected_environment"]

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CPLUS_INCLUDE_PATH")
_PACKAGE_FOLDERS = (".", "src", "python")
_PROJECT_RUNNERS = frozenset({"make", "ninja", "cargo", "go", "bazel", "pytest", "tox", "nox", "unittest"})
"""Programs that read the current folder's project without being told to."""
_THIS_PACKAGE = Path(__file__).resolve().parents[1]
_FIND_MODULES = """
import importlib.util, sys
for name in sys.argv[1:]:
    print(getattr(importlib.util.find_spec(name), "origin", ""))
"""


class NotIsolatedError(InputError):
    """The targets would not test the commit that was asked for."""


def redirected_environment(copy: CommitCopy) -> dict[str, str]:
    """The variables that make programs find the copy's files where they would find the working tree's."""
    environment = {}
    for name in _SEARCH_PATHS:
        entries = os.environ.get(name, "").split(os.pathsep)
        moved = [str(_in_copy(copy, entry) or entry) for entry in entries]
        if moved != entries:
            environment[name] = os.pathsep.join(moved)
    # PYTHONPATH comes before site-packages, so it wins over an installed library.
    if folders := _import_folders(copy):
        rest = environment.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        environment["PYTHONPATH"] = os.pathsep.join(map(str, [*folders, *([rest] if rest else [])]))
    return environment


def check_isolation(
    copy: CommitCopy, driver: str, job: Job, environment: Mapping[str, str], has_build: bool
) -> None:
    """Raise `NotIsolatedError` if the job would test other code."""
    words = []
    for text in words_of(job.settings):
        words += re.split(r"[\s=;'\"]+", text)  # a text may be a whole script, as after `sh -c`
    for word in words:
        if _in_copy(copy, re.sub(r"^-[IL]|^@", "", word)):
            raise NotIsolatedError(
                f"the back end's settings name {word}, so every commit would test the working tree's files; "
                "write the path relative to the root"
            )
    # pytest always runs the root's files, and a GoogleTest program never does.
    runs_sources = driver == "pytest" or (
        driver != "gtest" and any(_reads_copy(copy, word) for word in words)
    )
    if not has_build and not runs_sources:
        raise NotIsolatedError(
            f"{job.target.cell.op} has no build step and runs no file of {copy.commit[:10]}, so every "
            "commit would test the same prebuilt program; add a `build` command to the back end's settings"
        )
    if driver == "triton":
        _check_kernel_imports(copy, job)
    else:
        _check_python_imports(copy, environment)


def _in_copy(copy: CommitCopy, path: str) -> Path | None:
    """The copy's counterpart of an absolute path into the working tree. None for any other text."""
    if not path.startswith("/"):
        return None
    real = Path(os.path.realpath(path))
    # A virtual environment often lies in the working tree, but it is a tool and no part of a commit.
    prefix = Path(sys.prefix).resolve()
    is_tool = real.is_relative_to(prefix) and prefix.is_relative_to(copy.original_top)
    if is_tool or real == _THIS_PACKAGE.parent or real.is_relative_to(copy.top):
        return None
    return copy.top / real.relative_to(copy.original_top) if real.is_relative_to(copy.original_top) else None


def _import_folders(copy: CommitCopy) -> list[Path]:
    """The folders of the copy that hold what Python would otherwise import from the working tree."""
    folders = [_in_copy(copy, entry) for entry in sys.path]
    # pip notes the folder that it installed from, whether in editable mode or not.
    projects = [copy.root]
    for distribution in importlib.metadata.distributions():
        url = json.loads(distribution.read_text("direct_url.json") or "{}").get("url", "")
        if url.startswith("file:") and (project := _in_copy(copy, unquote(urlsplit(url).path))):
            projects.append(project)
    for project in projects:
        for name in _PACKAGE_FOLDERS:
            # The root itself needs no help unless it is installed, since commands start there.
            if project is not copy.root or name != ".":
                folders.append(project / name)
    found = []
    for folder in dict.fromkeys(folders):
        if folder and folder.is_relative_to(copy.top) and _modules_in(folder):
            found.append(folder)
    return found


def _modules_in(folder: Path) -> list[str]:
    names = [path.stem for path in folder.glob("*.py")]
    names += [path.parent.name for path in folder.glob("*/__init__.py")]
    return sorted(name for name in names if name.isidentifier() and not name.startswith("__"))


def _reads_copy(copy: CommitCopy, word: str) -> bool:
    """Whether a word of a command may name a file, a folder or a Python module of the commit."""
    if word in _PROJECT_RUNNERS or word == "{root}":
        return True
    pattern = re.sub(r"\{[^}]*\}|\*+", "*", word.removeprefix("{root}/"))
    if pattern.startswith("/") or not re.search(r"\w", pattern) or len(pattern) > 250:
        return False
    for spelling in (pattern, pattern.replace(".", "/").strip("/") + ".py", pattern.partition(".")[0]):
        if spelling and "**" not in spelling and any(copy.root.glob(spelling)):
            return True
    return False


def _check_python_imports(copy: CommitCopy, environment: Mapping[str, str]) -> None:
    """Some editable installs, such as meson-python's, hook into Python ahead of PYTHONPATH."""
    names = []
    for folder in _import_folders(copy):
        names += _modules_in(folder)
    if not names:
        return
    command = [sys.executable, "-c", _FIND_MODULES, *names]
    found = subprocess.run(
        command, cwd=copy.root, env={**os.environ, **environment}, capture_output=True, text=True, check=False
    )
    for name, origin in zip(names, found.stdout.splitlines(), strict=False):
        if _in_copy(copy, origin) and name != _THIS_PACKAGE.name:
            raise NotIsolatedError(
                f"Python imports {name} from {origin} whichever commit is tested; "
                "use an environment in which it is not installed"
            )


def _check_kernel_imports(copy: CommitCopy, job: Job) -> None:
    """Triton kernels are imported by the workers themselves, which redirect nothing but the root."""
    names: set[str] = set()
    for folder in _import_folders(copy):
        if folder != copy.root:
            names.update(_modules_in(folder))
    names -= {_THIS_PACKAGE.name, *_modules_in(copy.root)}
    for source in job.sources if names else ():
        text = (copy.root / source).read_text("utf-8", "replace")
        for name in sorted(names.intersection(re.findall(r"^\s*(?:from|import) (\w+)", text, re.MULTILINE))):
            raise NotIsolatedError(
                f"{source} imports {name}, which is installed from the working tree, so every commit would "
                "test the same code; import it by its path from the root"
            )
