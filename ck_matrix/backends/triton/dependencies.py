"""Finds what goes into a kernel's build besides its declared sources.

A kernel's file is Python, so it can import, open and read what it likes. Two checks keep a stale binary
from being used:

- `watching` records what the kernel's code reads in a worker that builds. Files become `Built.inputs`, which
  the cache checks by content. The rest is saved beside the binary, and checked by `is_unchanged`.
- `code_digest` sums up the functions and constants that a launch reaches. A binary is filed under it,
  so a GPU's worker finds none for changed code. That also catches what was not recorded, such as the output
  of a program.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import re
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

__all__ = ["code_digest", "is_unchanged", "save_dependencies", "watching"]

_RECORD = "dependencies.json"
_TOOL_PACKAGES = ("triton", "numpy", "ml_dtypes", "ck_matrix")
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_EVERY_VARIABLE = "="
"""Stands for the whole environment. No variable can have this name."""


@dataclasses.dataclass(slots=True)
class _Reads:
    """All that kernels have read in this process.

    Python runs a module once, so a second kernel that imports it reads nothing anew. Nothing is therefore
    ever dropped from here, and a build depends on all of it. That can rebuild too much, but never too little.
    """

    environment: dict[str, str]
    """As it was before any kernel could change it."""
    is_watching: bool = False
    declared: Collection[str] = ()
    files: dict[str, tuple[int, int]] = dataclasses.field(default_factory=dict)
    """With the time and size that each had when it was first read."""
    variables: set[str] = dataclasses.field(default_factory=set)
    packages: set[str] = dataclasses.field(default_factory=set)
    """The top-level names that an import looked for, with or without success."""

    def add_file(self, name: str) -> None:
        path = os.path.abspath(name)  # noqa: PTH100  (links stay, so that pointing one elsewhere shows)
        with contextlib.suppress(ValueError):  # if this is bytecode, it is read in place of its source
            path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
        if path not in self.declared and not _is_tool(path) and not path.startswith(_NOT_FILES):
            self.files.setdefault(path, _stamp(path))

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self.is_watching:
            name, _, flags = arguments
            if not isinstance(name, int) and flags & os.O_ACCMODE == os.O_RDONLY:
                self.add_file(os.fsdecode(name))
        elif event == "import" and self.is_watching and arguments[1]:
            self.add_file(arguments[1])  # an extension module, which Python itself does not open

    def find_spec(self, name: str, *_: Any) -> None:
        """As the first entry of `sys.meta_path` this hears of every import, and finds nothing."""
        if self.is_watching and "." not in name:
            self.packages.add(name)


@functools.cache
def _reads() -> _Reads:
    """Start to listen. Python has no way to remove an audit hook, so this is for workers only."""
    reads = _Reads(dict(os.environ))

    # The same object with another class, so that `from os import environ` and `os.getenv` are heard too.
    class WatchedEnvironment(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            if reads.is_watching:
                reads.variables.add(name)
            return super().__getitem__(name)

        def __iter__(self) -> Any:
            if reads.is_watching:
                reads.variables.add(_EVERY_VARIABLE)
            return super().__iter__()

    os.environ.__class__ = WatchedEnvironment
    sys.addaudithook(reads.audit)
    sys.meta_path.insert(0, reads)
    return reads


@contextlib.contextmanager
def watching(root: Path, sources: Sequence[str]) -> Iterator[None]:
    """Record what the block reads, apart from these sources, which the cache knows already."""
    reads = _reads()
    reads.declared = {str(root.absolute() / source) for source in sources}
    reads.is_watching = True
    try:
        yield
    finally:
        reads.is_watching = False


def save_dependencies(folder: Path, root: Path) -> tuple[str, ...]:
    """Write into `folder` what `is_unchanged` needs, and return the files that were read."""
    reads = _reads()
    for path, stamp in reads.files.items():
        # This process may still hold what the file said before, and the cache would file that as current.
        if _stamp(path) != stamp:
            raise RuntimeError(f"{path} changed during the run")
    # The cache takes a missing input for an unknown one. A file that was sought in vain must only stay away.
    files: list[str] = []
    absent: list[str] = []
    for path in sorted(reads.files.keys() - set(reads.declared)):
        (files if Path(path).is_file() else absent).append(path)
    search_path = [entry for entry in sys.path if entry != str(root)]
    origins = {}
    for package in sorted(reads.packages):
        if not _is_tool_module(package):
            origins[package] = _origin(package, root, search_path)
    record = {
        "variables": _variable_digests(reads.variables, reads.environment),
        "absent": absent,
        "search_path": search_path,
        "origins": origins,
        "installation": _installation(root, reads.environment) if files or absent else None,
    }
    (folder / _RECORD).write_text(json.dumps(record), "utf-8")
    return tuple(files)


def is_unchanged(folder: Path, root: Path, environment: Mapping[str, str]) -> bool:
    """Whether a worker with this environment would see the same variables, and find the same files."""
    record = json.loads((folder / _RECORD).read_bytes())
    if record["variables"] != _variable_digests(record["variables"], environment):
        return False
    if any(Path(path).is_file() for path in record["absent"]):
        return False
    # From another checkout or Python, the same words can lead to other files than those that were read.
    if record["installation"] not in (None, _installation(root, environment)):
        return False
    # A module may have been installed since, or may now be hidden by another of its name.
    search_path = [*record["search_path"], *sys.path]
    return all(_origin(package, root, search_path) == origin for package, origin in record["origins"].items())


def _variable_digests(names: Collection[str], environment: Mapping[str, str]) -> dict[str, str]:
    """Digests and not values, since a variable may hold a secret."""
    digests = {}
    for name in sorted(names):
        value = sorted(environment.items()) if name == _EVERY_VARIABLE else environment.get(name)
        digests[name] = hashlib.sha256(repr(value).encode()).hexdigest()
    return digests


def _installation(root: Path, environment: Mapping[str, str]) -> list[str]:
    return [str(root.absolute()), sys.prefix, environment.get("PYTHONPATH", "")]


def _origin(package: str, root: Path, search_path: list[str]) -> str | None:
    """Where an import finds the package. A file of the root has the same name in every checkout."""
    spec = importlib.machinery.PathFinder.find_spec(package, [str(root), *search_path])
    return (spec.origin or "a folder").removeprefix(f"{root}/") if spec else None


def _stamp(path: str) -> tuple[int, int]:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return 0, 0
    return status.st_mtime_ns, status.st_size


@functools.cache
def _is_tool(path: str) -> bool:
    """Whether the file belongs to Python, to this package or to one that the driver itself needs."""
    for package in _TOOL_PACKAGES:
        if package in sys.modules and path.startswith(f"{sys.modules[package].__path__[0]}/"):
            return True
    # Outside a virtual environment, installed packages lie below the standard library.
    library = (f"{sysconfig.get_path('stdlib')}/", f"{sysconfig.get_config_var('DESTSHARED')}/")
    return path.startswith(library) and "-packages/" not in path


def _is_tool_module(name: object) -> bool:
    package = str(name).partition(".")[0]
    return package in _TOOL_PACKAGES or package in sys.stdlib_module_names


def code_digest(*values: Any) -> str:
    """Sum up jit functions and constants, with all that they reach through globals, closures and attributes.

    Equal code gives an equal digest in every process and checkout. Triton's own hash will not do: it leaves
    out a constant that is read as `module.NAME`, and in 3.6 depends on what the process compiled before.
    """
    words = []
    visited: dict[int, int] = {}
    # The list grows as it is walked. It also keeps each value alive, so that no id is used twice.
    queue = list(values)
    for value in queue:
        if isinstance(value, str | bytes | int | float | np.generic | np.dtype | None):
            words.append(repr(value))
        elif isinstance(value, ModuleType):
            words.append(value.__name__)  # `_parts_of_function` looks up the attributes that are used
        elif isinstance(value, tuple | list):
            words.append(f"{type(value).__name__}({len(value)})")
            queue += value
        elif id(value) in visited:
            words.append(f"#{visited[id(value)]}")
        else:
            visited[id(value)] = len(visited)
            queue.append(_parts_of(value))
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()


def _parts_of(value: Any) -> tuple[Any, ...]:
    """What decides how the object acts in a kernel."""
    if isinstance(value, dict):
        return tuple(value.items())
    if isinstance(value, set | frozenset):
        return tuple(sorted(map(_plain_repr, value)))
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, property):
        return (value.fget,)
    if isinstance(value, SimpleNamespace):
        return (vars(value),)
    if type(value).__name__ == "constexpr":
        return (value.value,)
    if _is_tool_module(getattr(value, "__module__", "builtins")):  # the fingerprint covers Triton's code
        return (_plain_repr(value),)
    if isinstance(value, FunctionType):
        return _parts_of_function(value)
    if isinstance(getattr(value, "fn", None), FunctionType):  # a jit or constexpr function
        return value.fn, getattr(value, "noinline", None)
    if isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
        return value.__func__, getattr(value, "__self__", None)
    # A class or an instance of one, such as a record of tile sizes.
    attributes = {name: item for name, item in getattr(value, "__dict__", {}).items() if name[:2] != "__"}
    if isinstance(value, type):
        return value.__name__, value.__bases__, attributes
    slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
    return type(value), attributes, slots


def _plain_repr(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))


def _parts_of_function(function: FunctionType) -> tuple[Any, ...]:
    text, names = _read_code(function.__code__)
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that was never assigned
            used.append(cell.cell_contents)
    # Bytecode lists `module.NAME` as two names, so each name is tried on each module that is reached.
    modules: set[ModuleType] = set()
    for value in used:
        if isinstance(value, ModuleType) and value not in modules and not _is_tool_module(value.__name__):
            modules.add(value)
            used += [vars(value)[name] for name in names if name in vars(value)]
    return text, used, function.__defaults__, function.__kwdefaults__, _plain_repr(function.__annotations__)


@functools.lru_cache(maxsize=1 << 12)
def _read_code(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """What the code does, without its file and lines, and the global and attribute names that it uses."""
    parts, names = [code.co_code.hex(), *code.co_varnames, *code.co_names], list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a comprehension or a lambda
            text, inner_names = _read_code(constant)
            parts.append(text)
            names += inner_names
        else:
            parts.append(code_digest(constant))
    return hashlib.sha256(" ".join(parts).encode()).hexdigest(), tuple(dict.fromkeys(names))
