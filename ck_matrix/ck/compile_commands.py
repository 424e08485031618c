"""Take a checkout's true compiler flags from the `compile_commands.json` that its CMake wrote."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_json

__all__ = ["RecordedCommand", "choose_command", "read_compile_commands"]

_MAX_BYTES = 512 << 20
_SOURCE_ENDING = "_benchmark_single.cpp"
_DROPPED_WITH_VALUE = {"-o", "-MF", "-MT", "-MQ"}
_DROPPED = re.compile(r"-c|-MM?D|-D\w+_SINGLE_INSTANCE_HPP=.*")
_FOLDER_FLAG = re.compile(r"(-I|-isystem)(.*)")
_GFX_FLAG = "--offload-arch="


@dataclass(frozen=True, slots=True)
class RecordedCommand:
    """The command for one GEMM instance, without whatever is particular to that instance."""

    source: Path
    compiler: str
    flags: tuple[str, ...]

    @property
    def gfx(self) -> set[str]:
        return {flag.removeprefix(_GFX_FLAG) for flag in self.flags if flag.startswith(_GFX_FLAG)}


def read_compile_commands(path: Path, checkout: Path) -> list[RecordedCommand]:
    """The first command for each GEMM op of `checkout`. A build folder has one set of flags per op."""
    if path.is_dir():
        path /= "compile_commands.json"
    commands: dict[str, RecordedCommand] = {}
    try:
        for entry in read_json(path, _MAX_BYTES):
            if entry["file"].endswith(_SOURCE_ENDING) and entry["file"] not in commands:
                commands[entry["file"]] = _without_instance(entry)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError("not a compilation database", Location(str(path))) from None
    # Another checkout's commands would include that checkout's headers.
    of_checkout = [command for command in commands.values() if command.source.is_relative_to(checkout)]
    if not of_checkout:
        raise InputError(f"compiles no tile engine instance of {checkout}", Location(str(path)))
    return of_checkout


def choose_command(commands: Sequence[RecordedCommand], source: Path | None, gfx: str) -> RecordedCommand:
    """The command for `source`, else another op's. One for several GPUs would mix their defines."""
    fitting = [command for command in commands if command.gfx == {gfx}]
    if not fitting:
        raise InputError(
            f"no command in compile_commands.json is for {gfx} alone; configure with -DGPU_TARGETS={gfx}"
        )
    for command in fitting:
        if command.source == source:
            return command
    return fitting[0]


def _without_instance(entry: Any) -> RecordedCommand:
    folder = Path(entry["directory"])
    compiler, *words = entry.get("arguments") or shlex.split(entry["command"])
    source = (folder / entry["file"]).resolve()

    # Each flag as (word, None), or as (flag, folder) with the folder made absolute.
    parsed: list[tuple[str, Path | None]] = []
    instance_folders = {source.parent}
    remaining: Iterator[str] = iter(words)
    for word in remaining:
        if word in _DROPPED_WITH_VALUE:
            next(remaining, None)
        elif word == "-include":
            instance_folders.add((folder / next(remaining, "")).resolve().parent)
        elif match := _FOLDER_FLAG.fullmatch(word):
            parsed.append((match[1], (folder / (match[2] or next(remaining, ""))).resolve()))
        elif not _DROPPED.fullmatch(word) and folder / word != folder / entry["file"]:
            parsed.append((word, None))

    # The instance's folders are known only now, since `-include` may follow their `-I`.
    flags = []
    for flag, include_folder in parsed:
        if include_folder is None:
            flags.append(flag)
        elif flag != "-I" or include_folder not in instance_folders:
            flags.append(f"{flag}{include_folder}")
    return RecordedCommand(source, compiler, tuple(flags))
