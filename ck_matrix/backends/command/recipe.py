"""The `settings` of the command back end, checked, and their placeholders."""

from __future__ import annotations

import re
import string
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import Job, Problem, spell

__all__ = ["Recipe", "fill", "placeholders"]

Command = tuple[str, ...]

_KEYS = ("build", "run", "verdict", "metrics", "assembly", "depfile", "devices")
_VERDICTS = ("passed", "wrong", "refused")


@dataclass(frozen=True, slots=True)
class Recipe:
    build: tuple[Command, ...]
    run: tuple[Command, ...]
    verdict: Mapping[str, re.Pattern[str]]
    metrics: Mapping[str, re.Pattern[str]]
    assembly: str | None
    depfile: str | None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Recipe:
        for key in sorted(set(settings) - set(_KEYS)):
            raise InputError(unknown("setting", key, _KEYS))
        if "build" not in settings and "run" not in settings:
            raise InputError("it needs a `build` or a `run` command")
        verdict, metrics = _patterns(settings, "verdict"), _patterns(settings, "metrics")
        for key in sorted(set(verdict) - set(_VERDICTS)):
            raise InputError(unknown("verdict", key, _VERDICTS))
        if any(pattern.groups != 1 for pattern in metrics.values()):
            raise InputError("each pattern under `metrics` needs one group, round the number")
        files = [str(settings[key]) if key in settings else None for key in ("assembly", "depfile")]
        return cls(_commands(settings, "build"), _commands(settings, "run"), verdict, metrics, *files)


def _commands(settings: Mapping[str, Any], key: str) -> tuple[Command, ...]:
    """One list of arguments, or a list of such lists."""
    value = settings.get(key, [])
    commands = value if isinstance(value, list) and all(isinstance(item, list) for item in value) else [value]
    for command in commands:
        if (
            not isinstance(command, list)
            or not command
            or any(isinstance(word, list | dict) for word in command)
        ):
            hint = (
                "; quote an argument that starts with {"
                if isinstance(command, list)
                else ", never a shell string"
            )
            raise InputError(f"`{key}` is a list of arguments{hint}")
    return tuple(tuple(map(spell, command)) for command in commands)


def _patterns(settings: Mapping[str, Any], key: str) -> dict[str, re.Pattern[str]]:
    section = settings.get(key, {})
    if not isinstance(section, dict):
        raise InputError(f"`{key}` is a mapping of regular expressions")
    try:
        return {name: re.compile(spell(text), re.MULTILINE) for name, text in section.items()}
    except re.error as error:
        raise InputError(f"{error.pattern!r} under `{key}` is not a regular expression: {error}") from None


def placeholders(job: Job, root: Path, folder: Path, problem: Problem | None = None) -> dict[str, Any]:
    cell = job.target.cell
    attributes = {
        f"{axis}.{name}": value for axis, own in job.attributes.items() for name, value in own.items()
    }
    fixed = {"root": root, "out": folder, "python": sys.executable, "id": job.target.id, "op": cell.op}
    needs = [f"-D{option}={value}" for option, value in job.needs.items()]
    sizes = problem.sizes if problem else {}
    return {**fixed, "needs": needs, **cell.values, **attributes, **job.target.params, **job.derived, **sizes}


def fill(command: Command, values: Mapping[str, Any]) -> list[str]:
    """A value never splits into several arguments, unless it is a list and stands alone in its argument."""
    words: list[str] = []
    for argument in command:
        try:
            pieces = list(string.Formatter().parse(argument))
        except ValueError:
            raise InputError(
                f"{argument!r} has an unpaired brace; write {{{{ or }}}} for a brace itself"
            ) from None
        for _, name, _, _ in pieces:
            if name is not None and name not in values:
                raise InputError(unknown("placeholder", name, values))
        if (
            isinstance(items := values.get(argument[1:-1]), list | tuple)
            and argument == f"{{{pieces[0][1]}}}"
        ):
            words += map(spell, items)
        else:
            words.append(
                "".join(text + ("" if name is None else spell(values[name])) for text, name, _, _ in pieces)
            )
    return words
