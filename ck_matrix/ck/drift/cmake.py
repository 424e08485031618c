"""Read what a checkout's engines build from their CMake files and builders, without running either.

It understands the few forms that CK uses: `add_subdirectory(PATH)`, `set(NAME VALUE... [CACHE ...])`,
`option(NAME ...)`, and a GPU filter made of `set(DESIRED_TARGETS ...)` and `if(target MATCHES "REGEX")`.
"""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.ck.checkout import OPS
from ck_matrix.ck.engine import Engine
from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_bytes
from ck_matrix.model.matrix import Matrix

__all__ = ["CMakeList", "CheckoutEngine", "GpuFilter", "read_engines"]

_LISTS_FILE = "CMakeLists.txt"
_STRING = r'"(?:\\.|[^"\\])*"'
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|#\[(=*)\[.*?\]\2\]|#[^\n]*", re.DOTALL)
_COMMAND = re.compile(rf'^[ \t]*(\w+)[ \t]*\(((?:{_STRING}|[^")])*)\)', re.MULTILINE | re.DOTALL)
_ARGUMENT = re.compile(rf'{_STRING}|[^\s"]+', re.DOTALL)
# Fewer digits, as in gfx12, stand for a family.
_GPU_NAME = re.compile(r"gfx[0-9a-f]{3,4}")


@dataclass(frozen=True, slots=True)
class CMakeList:
    """The values of a CMake variable, and where it is set."""

    values: tuple[str, ...]
    location: Location


@dataclass(frozen=True, slots=True)
class GpuFilter:
    """The GPUs that an engine builds for: those in its list, and those that match one of its patterns."""

    listed: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    location: Location | None = None
    """None where the engine has no filter."""

    def allows(self, gfx: str) -> bool:
        if self.location is None or gfx in self.listed:
            return True
        return any(re.search(pattern, gfx) for pattern in self.patterns)

    def named_gpus(self) -> list[str]:
        """The GPUs that the filter spells out, in its list or inside a pattern."""
        in_patterns = _GPU_NAME.findall(" ".join(self.patterns))
        return [*self.listed, *filter(self.allows, in_patterns)]

    def __str__(self) -> str:
        if self.location is None:
            return "no GPU filter was found"
        clauses = []
        if self.listed or not self.patterns:
            clauses.append(f"lists {', '.join(self.listed) or 'nothing'}")
        if self.patterns:
            clauses.append(f"matches {', '.join(self.patterns)}")
        return f"the GPU filter {' and '.join(clauses)}"


@dataclass(frozen=True, slots=True)
class CheckoutEngine:
    """An engine as the checkout has it."""

    directory: str
    location: Location
    variables: Mapping[str, CMakeList]
    """The defaults of its cache variables."""
    gpus: GpuFilter
    builder_choices: Mapping[str, tuple[str, ...]]
    """The `choices` of its builder's flags."""

    def variable(self, ending: str) -> str | None:
        return next((name for name in self.variables if name.endswith(f"_{ending}")), None)


@dataclass(frozen=True, slots=True)
class _Command:
    name: str
    arguments: list[str]
    location: Location


def read_engines(checkout: Path, matrix: Matrix, declared: Mapping[str, Engine]) -> dict[str, CheckoutEngine]:
    """The engines that the checkout's CMake reaches, by the matrix's name for the op, else by directory."""
    ops_by_directory = {engine.directory: op for op, engine in declared.items()}
    ops_by_id = {engine.id: op for op, engine in declared.items()}
    engines, elsewhere = {}, []
    for engine in _walk(checkout, checkout / OPS.parent, set()):
        if engine.directory in ops_by_directory:
            engines[ops_by_directory[engine.directory]] = engine
        else:
            elsewhere.append(engine)

    # An engine that is not where the settings say has moved or is new. Its folder's name tells which.
    for engine in elsewhere:
        name = Path(engine.directory).name
        op = ops_by_id.get(name) or (matrix.op_names.find(name) if name in matrix.op_names else None)
        engines[op if op and op not in engines else f"{OPS}/{engine.directory}"] = engine
    return engines


def _walk(checkout: Path, folder: Path, seen: set[Path]) -> Iterator[CheckoutEngine]:
    """Follow `add_subdirectory`. A folder under `ops` that adds no other is an engine."""
    seen.add(folder)
    commands = _read_commands(checkout, folder / _LISTS_FILE)
    children = []
    for command in commands:
        if command.name == "add_subdirectory":
            children.append((folder / _expand(command.arguments[0], folder)).resolve())
    if not children and folder.is_relative_to(checkout / OPS):
        yield CheckoutEngine(
            directory=folder.relative_to(checkout / OPS).as_posix(),
            location=Location((folder / _LISTS_FILE).relative_to(checkout).as_posix()),
            variables=_cache_variables(commands, folder),
            gpus=_gpu_filter(commands, folder),
            builder_choices=_builder_choices(folder / f"{folder.name}_instance_builder.py"),
        )
    for child in children:
        if child not in seen and child.is_relative_to(checkout) and (child / _LISTS_FILE).is_file():
            yield from _walk(checkout, child, seen)


def _read_commands(checkout: Path, path: Path) -> list[_Command]:
    """The commands that have arguments."""
    name = path.relative_to(checkout).as_posix()
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    # Comments go, but their line ends stay, so that line numbers hold.
    text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    commands = []
    for match in _COMMAND.finditer(text):
        arguments = [word.strip('"') for word in _ARGUMENT.findall(match[2])]
        if arguments:
            line = text.count("\n", 0, match.start()) + 1
            commands.append(_Command(match[1].lower(), arguments, Location(name, line)))
    return commands


def _expand(text: str, folder: Path) -> str:
    return re.sub(r"\$\{CMAKE_CURRENT_(LIST|SOURCE)_DIR\}", lambda _: str(folder), text)


def _as_list(words: Sequence[str], folder: Path, command: _Command) -> CMakeList:
    values = [_expand(value.strip(), folder) for value in ";".join(words).split(";")]
    return CMakeList(tuple(filter(None, values)), command.location)


def _cache_variables(commands: Sequence[_Command], folder: Path) -> dict[str, CMakeList]:
    """As in CMake, the first default of a variable holds."""
    variables: dict[str, CMakeList] = {}
    for command in commands:
        name, *rest = command.arguments
        if command.name == "option":
            variables.setdefault(name, _as_list(rest[1:] or ["OFF"], folder, command))
        elif command.name == "set" and "CACHE" in rest:
            variables.setdefault(name, _as_list(rest[: rest.index("CACHE")], folder, command))
    return variables


def _gpu_filter(commands: Sequence[_Command], folder: Path) -> GpuFilter:
    listed: tuple[str, ...] = ()
    patterns, location = [], None
    for position, command in enumerate(commands):
        if command.name == "set" and command.arguments[0] == "DESIRED_TARGETS":
            listed, location = _as_list(command.arguments[1:], folder, command).values, command.location
        elif command.name in ("if", "elseif") and _keeps_the_gpu(commands[position + 1 :]):
            for pattern in _patterns_of(command):
                patterns.append(pattern)
                location = location or command.location
    return GpuFilter(listed, tuple(dict.fromkeys(patterns)), location)


def _keeps_the_gpu(body: Sequence[_Command]) -> bool:
    """Whether the body of an `if` starts by adding the GPU to a list. Others only choose flags or configs."""
    for command in body:
        if command.name != "message":
            return command.name == "list" and command.arguments[::2] == ["APPEND", "${target}"]
    return False


def _patterns_of(condition: _Command) -> Iterator[str]:
    """Each REGEX of `target MATCHES REGEX` in a condition, unless NOT stands before it."""
    words = ["", *condition.arguments]  # so that the first word has one before it
    for position in range(1, len(words) - 2):
        if words[position : position + 2] == ["target", "MATCHES"] and words[position - 1] != "NOT":
            try:
                yield re.compile(words[position + 2]).pattern
            except re.error as error:
                message = f"the GPU filter is not a regular expression: {error}"
                raise InputError(message, condition.location) from None


def _builder_choices(builder: Path) -> dict[str, tuple[str, ...]]:
    """Each flag whose `choices` are written out. A builder that is missing or broken tells nothing."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for an invalid escape in the builder
            tree = ast.parse(read_bytes(builder))
    except (InputError, SyntaxError, ValueError):
        return {}
    choices = {}
    for node in ast.walk(tree):
        if not (isinstance(node, ast.Call) and node.args):
            continue
        for keyword in node.keywords:
            if keyword.arg == "choices":
                with contextlib.suppress(TypeError, ValueError):  # they are computed, not written out
                    choices[ast.literal_eval(node.args[0])] = tuple(map(str, ast.literal_eval(keyword.value)))
    return choices
