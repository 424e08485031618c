"""Reading what a checkout's engines build from their CMake files and builders, without running either.

It understands the few forms that CK uses: `add_subdirectory(PATH)`, `set(NAME VALUE... [CACHE ...])`,
`option(NAME ...)`, and a GPU filter that is `set(DESIRED_TARGETS ...)` or `if(target MATCHES "REGEX")`.
"""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.ck.checkout import OPS
from ck_matrix.ck.engine import Engine
from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_bytes
from ck_matrix.model.matrix import Matrix

__all__ = ["Found", "Setting", "read_engines"]

_LISTS = "CMakeLists.txt"
_STRING = r'"(?:\\.|[^"\\])*"'
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|#\[(=*)\[.*?\]\2\]|#[^\n]*", re.DOTALL)
_COMMAND = re.compile(rf'^[ \t]*(\w+)[ \t]*\(((?:{_STRING}|[^")])*)\)', re.MULTILINE | re.DOTALL)
_ARGUMENT = re.compile(rf'{_STRING}|[^\s"]+', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Setting:
    """A CMake list, and where it is set."""

    values: tuple[str, ...]
    location: Location


@dataclass(frozen=True, slots=True)
class Found:
    """An engine of the checkout."""

    directory: str
    location: Location
    variables: Mapping[str, Setting]
    """The defaults of its cache variables."""
    gpus: Setting | None
    """None where it has no filter."""
    gpus_are_patterns: bool
    accepted: Mapping[str, tuple[str, ...]]
    """The `choices` of its builder's flags."""

    def variable(self, ending: str) -> str | None:
        return next((name for name in self.variables if name.endswith(f"_{ending}")), None)

    def allows(self, gfx: str) -> bool:
        if self.gpus and self.gpus_are_patterns:
            return any(re.search(pattern, gfx) for pattern in self.gpus.values)
        return self.gpus is None or gfx in self.gpus.values


@dataclass(frozen=True, slots=True)
class _Command:
    name: str
    arguments: list[str]
    location: Location


def read_engines(checkout: Path, matrix: Matrix, ours: Mapping[str, Engine]) -> dict[str, Found]:
    """The engines that the checkout's CMake reaches, by the matrix's name for the op, else by directory."""
    expected = {engine.directory: op for op, engine in ours.items()}
    by_name = {engine.id: op for op, engine in ours.items()}
    found = list(_walk(checkout, checkout / OPS.parent, set()))
    engines = {expected[one.directory]: one for one in found if one.directory in expected}
    for one in found:
        if one.directory not in expected:
            name = Path(one.directory).name
            op = by_name.get(name) or (matrix.op_names.find(name) if name in matrix.op_names else None)
            engines[op if op and op not in engines else f"{OPS}/{one.directory}"] = one
    return engines


def _walk(checkout: Path, folder: Path, seen: set[Path]) -> Iterator[Found]:
    seen.add(folder)
    commands = _commands(checkout, folder / _LISTS)
    added = [_expand(one.arguments[0], folder) for one in commands if one.name == "add_subdirectory"]
    if not added and folder.is_relative_to(checkout / OPS):
        yield _engine(checkout, folder, commands)
    for child in ((folder / name).resolve() for name in added):
        if child not in seen and child.is_relative_to(checkout) and (child / _LISTS).is_file():
            yield from _walk(checkout, child, seen)


def _commands(checkout: Path, path: Path) -> list[_Command]:
    name = path.relative_to(checkout).as_posix()
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    commands = []
    for match in _COMMAND.finditer(text):
        if arguments := [word.strip('"') for word in _ARGUMENT.findall(match[2])]:
            line = text.count("\n", 0, match.start()) + 1
            commands.append(_Command(match[1].lower(), arguments, Location(name, line)))
    return commands


def _expand(text: str, folder: Path) -> str:
    return re.sub(r"\$\{CMAKE_CURRENT_(LIST|SOURCE)_DIR\}", lambda _: str(folder), text)


def _engine(checkout: Path, folder: Path, commands: list[_Command]) -> Found:
    variables: dict[str, Setting] = {}
    listed = pattern = None
    for command in commands:
        first, *rest = command.arguments
        if command.name == "option":
            variables.setdefault(first, _setting(rest[1:] or ["OFF"], folder, command))
        elif command.name == "set" and "CACHE" in rest:
            variables.setdefault(first, _setting(rest[: rest.index("CACHE")], folder, command))
        elif (command.name, first) == ("set", "DESIRED_TARGETS"):
            listed = _setting(rest, folder, command)
        elif (command.name, first) == ("if", "target") and len(rest) == 2 and rest[0] == "MATCHES":
            pattern = Setting((_checked_pattern(rest[1], command.location),), command.location)
    return Found(
        directory=folder.relative_to(checkout / OPS).as_posix(),
        location=Location((folder / _LISTS).relative_to(checkout).as_posix()),
        variables=variables,
        gpus=listed or pattern,
        gpus_are_patterns=listed is None,
        accepted=dict(_choices(folder / f"{folder.name}_instance_builder.py")),
    )


def _setting(words: list[str], folder: Path, command: _Command) -> Setting:
    values = (_expand(value.strip(), folder) for word in words for value in word.split(";"))
    return Setting(tuple(filter(None, values)), command.location)


def _checked_pattern(pattern: str, location: Location) -> str:
    try:
        return re.compile(pattern).pattern
    except re.error as error:
        raise InputError(f"the GPU filter is not a regular expression: {error}", location) from None


def _choices(builder: Path) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each flag whose `choices` are written out. A builder that is missing or broken tells nothing."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(read_bytes(builder))
    except (InputError, SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node.args:
            for keyword in (keyword for keyword in node.keywords if keyword.arg == "choices"):
                with contextlib.suppress(TypeError, ValueError):
                    yield ast.literal_eval(node.args[0]), tuple(map(str, ast.literal_eval(keyword.value)))
