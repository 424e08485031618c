"""The `settings` of the command back end, checked, and their placeholders."""

from __future__ import annotations

import functools
import re
import string
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import Job, Problem, spell

__all__ = ["BatchRecipe", "CommandRecipe", "fill", "placeholder_names", "placeholders", "read_commands"]

Command = tuple[str, ...]

_KEYS = ("build", "run", "verdict", "metrics", "assembly", "depfile", "devices", "reuse", "batch", "share")
_VERDICTS = ("passed", "wrong", "refused", "skipped")
_BATCH_NUMBERS = {"size": 16, "base_mb": 500, "instance_mb": 100}


@dataclass(frozen=True, slots=True)
class BatchRecipe:
    file: str
    """The name of the generated file in the build's folder."""
    line: str
    """What the file holds for each instance."""
    size: int
    """The most instances in one build."""
    base_mb: int
    instance_mb: int
    """A build is taken to need `base_mb`, and this much more for each instance."""

    @classmethod
    def of(cls, setting: Any) -> BatchRecipe:
        keys = ("file", "line", *_BATCH_NUMBERS)
        if not isinstance(setting, dict):
            raise InputError("`batch` is a mapping with a `file` and a `line`")
        for key in sorted(set(setting) - set(keys)):
            raise InputError(unknown("key of `batch`", key, keys))
        file, line = setting.get("file"), setting.get("line")
        if not isinstance(file, str) or not re.fullmatch(r"\w[\w.+-]*", file):
            raise InputError("`batch` needs a `file`: a plain name, such as instances.inc")
        if not isinstance(line, str) or "instance" not in placeholder_names(line):
            raise InputError("`batch` needs a `line` that has the placeholder {instance}")
        for name in sorted({"out", "root"}.intersection(placeholder_names(line))):
            raise InputError(
                f"the `line` of `batch` cannot have {{{name}}}, which changes from place to place"
            )
        numbers = {key: setting.get(key, default) for key, default in _BATCH_NUMBERS.items()}
        for key, number in numbers.items():
            if type(number) is not int or number < 1:
                raise InputError(f"`{key}` of `batch` is a whole number, at least 1")
        return cls(file, line, **numbers)


@dataclass(frozen=True, slots=True)
class CommandRecipe:
    build: tuple[Command, ...]
    run: tuple[Command, ...]
    patterns: Mapping[str, re.Pattern[str]]
    """What the output is searched for: the verdicts under their own names, and the metrics."""
    metrics: Mapping[str, str]
    """The name of each metric, by its key in `patterns`."""
    assembly: str | None
    depfile: str | None
    reuse: tuple[str, ...] | None
    """If the matrix vouches for the build's inputs, the further environment variables that it reads."""
    batch: BatchRecipe | None
    share: bool
    """Whether targets with the same build commands get one build."""
    run_uses_out: bool
    build_uses_id: bool

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> CommandRecipe:
        for key in sorted(set(settings) - set(_KEYS)):
            raise InputError(unknown("setting", key, _KEYS))
        build, run = read_commands(settings, "build"), read_commands(settings, "run")
        if not build and not run:
            raise InputError("it needs a `build` or a `run` command")
        patterns, metrics = _patterns(settings, "verdict"), {}
        for key in sorted(set(patterns) - set(_VERDICTS)):
            raise InputError(unknown("verdict", key, _VERDICTS))
        for name, pattern in _patterns(settings, "metrics").items():
            if pattern.groups != 1:
                raise InputError("each pattern under `metrics` needs one group, round the number")
            patterns[f"metric {name}"], metrics[f"metric {name}"] = pattern, name
        assembly, depfile = (
            str(settings[key]) if key in settings else None for key in ("assembly", "depfile")
        )
        batch = BatchRecipe.of(settings["batch"]) if settings.get("batch", False) is not False else None
        share = settings.get("share", True)
        if not isinstance(share, bool):
            raise InputError("`share` is true or false")
        if batch and not build:
            raise InputError("`batch` needs a `build` command")
        reuse = _reuse(settings.get("reuse", False))
        return cls(
            build,
            run,
            patterns,
            metrics,
            assembly,
            depfile,
            reuse,
            batch,
            share,
            _uses(run, "out"),
            _uses(build, "id"),
        )


def _uses(commands: tuple[Command, ...], placeholder: str) -> bool:
    return any(placeholder in placeholder_names(word) for command in commands for word in command)


def _reuse(setting: Any) -> tuple[str, ...] | None:
    if isinstance(setting, bool):
        return () if setting else None
    if (
        isinstance(setting, dict)
        and setting.keys() == {"environment"}
        and isinstance(setting["environment"], list)
    ):
        return tuple(map(str, setting["environment"]))
    raise InputError("`reuse` is true, false, or {environment: [NAME, ...]}")


def read_commands(settings: Mapping[str, Any], key: str) -> tuple[Command, ...]:
    """One list of arguments, or a list of such lists."""
    value = settings.get(key, [])
    are_several = isinstance(value, list) and all(isinstance(item, list) for item in value)
    commands = []
    for command in value if are_several else [value]:
        if not isinstance(command, list):
            raise InputError(f"`{key}` is a list of arguments, never a shell string")
        if not command or any(isinstance(word, list | dict) for word in command):
            raise InputError(f"`{key}` is a list of arguments; quote an argument that starts with {{")
        commands.append(tuple(map(spell, command)))
    return tuple(commands)


def _patterns(settings: Mapping[str, Any], key: str) -> dict[str, re.Pattern[str]]:
    section = settings.get(key, {})
    if not isinstance(section, dict):
        raise InputError(f"`{key}` is a mapping of regular expressions")
    try:
        return {name: re.compile(spell(text), re.MULTILINE) for name, text in section.items()}
    except re.error as error:
        raise InputError(f"{error.pattern!r} under `{key}` is not a regular expression: {error}") from None


def placeholders(job: Job, root: Path, folder: Path, problem: Problem | None = None) -> dict[str, Any]:
    """Of two with one name, the later wins."""
    cell = job.target.cell
    values: dict[str, Any] = {"root": root, "out": folder, "python": sys.executable, "id": job.target.id}
    values |= {"op": cell.op, "needs": [f"-D{option}={value}" for option, value in job.needs.items()]}
    values.update(cell.coordinates)
    for axis, attributes in job.attributes.items():
        for name, value in attributes.items():
            values[f"{axis}.{name}"] = value
    values.update(job.target.params)
    for name in job.spellings.keys() & values.keys():
        values[name] = _as_written(values[name], job.spellings[name])
    return {**values, **job.derived, **(problem.sizes if problem else {})}


def _as_written(value: Any, spellings: Mapping[Any, str]) -> Any:
    if isinstance(value, tuple):
        return tuple(_as_written(item, spellings) for item in value)
    return value if isinstance(value, bool) else spellings.get(value, value)


def fill(command: Command, values: Mapping[str, Any]) -> list[str]:
    """A value never splits into several arguments, unless it is a list and stands alone in its argument."""
    words: list[str] = []
    for argument in command:
        word, pieces = "", _pieces(argument)
        for text, name in pieces:
            if name is not None and name not in values:
                raise InputError(unknown("placeholder", name, values))
            word += text if name is None else text + spell(values[name])
        text, name = pieces[0] if len(pieces) == 1 else ("", None)
        if name is not None and not text and isinstance(values[name], list | tuple):
            words += map(spell, values[name])
        else:
            words.append(word)
    return words


def placeholder_names(argument: str) -> list[str]:
    return [name for _, name in _pieces(argument) if name is not None]


@functools.lru_cache(maxsize=4096)
def _pieces(argument: str) -> list[tuple[str, str | None]]:
    """Each stretch of plain text, with the name of the placeholder after it."""
    try:
        return [(text, name) for text, name, _, _ in string.Formatter().parse(argument)]
    except ValueError:
        raise InputError(
            f"{argument!r} has an unpaired brace; write {{{{ or }}}} for a brace itself"
        ) from None
