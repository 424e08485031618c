"""Taking a checkout's true compiler flags from the `compile_commands.json` that its CMake wrote."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_json

__all__ = ["Recorded", "choose", "read_compile_commands"]

_MAX_BYTES = 512 << 20
_SOURCE_ENDING = "_benchmark_single.cpp"
_DROPPED_WITH_VALUE = {"-o", "-MF", "-MT", "-MQ"}
_DROPPED = re.compile(r"-c|-MM?D|-D\w+_SINGLE_INSTANCE_HPP=.*")
_FOLDER_FLAG = re.compile(r"(-I|-isystem)(.*)")
_GFX_FLAG = "--offload-arch="


@dataclass(frozen=True, slots=True)
class Recorded:
    """The command for one GEMM instance, without whatever is particular to that instance."""

    source: Path
    compiler: str
    flags: tuple[str, ...]

    @property
    def gfx(self) -> set[str]:
        return {flag.removeprefix(_GFX_FLAG) for flag in self.flags if flag.startswith(_GFX_FLAG)}


def read_compile_commands(path: Path, checkout: Path) -> list[Recorded]:
    """The first command for each GEMM op of `checkout`. A build folder has one set of flags per op."""
    path = path / "compile_commands.json" if path.is_dir() else path
    try:
        first: dict[str, Any] = {}
        for entry in read_json(path, _MAX_BYTES):
            if entry["file"].endswith(_SOURCE_ENDING):
                first.setdefault(entry["file"], entry)
        commands = [_generalise(entry) for entry in first.values()]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError("not a compilation database", Location(str(path))) from None
    ours = [command for command in commands if command.source.is_relative_to(checkout)]
    if not ours:
        raise InputError(f"compiles no tile engine instance of {checkout}", Location(str(path)))
    return ours


def choose(commands: Sequence[Recorded], source: Path, gfx: str) -> Recorded:
    """The command for `source`, else another op's. One for several GPUs would mix their defines."""
    fitting = [command for command in commands if command.gfx == {gfx}]
    if not fitting:
        raise InputError(
            f"no command in compile_commands.json is for {gfx} alone; configure with -DGPU_TARGETS={gfx}"
        )
    return next((command for command in fitting if command.source == source), fitting[0])


def _generalise(entry: Any) -> Recorded:
    folder = Path(entry["directory"])
    compiler, *words = entry.get("arguments") or shlex.split(entry["command"])
    source = (folder / entry["file"]).resolve()
    flags: list[tuple[str, ...]] = []
    instance_folders = {source.parent}
    remaining: Iterator[str] = iter(words)
    for word in remaining:
        if word in _DROPPED_WITH_VALUE:
            next(remaining, None)
        elif word == "-include":
            instance_folders.add((folder / next(remaining, "")).resolve().parent)
        elif match := _FOLDER_FLAG.fullmatch(word):
            flags.append((match[1], str((folder / (match[2] or next(remaining, ""))).resolve())))
        elif not _DROPPED.fullmatch(word) and folder / word != folder / entry["file"]:
            flags.append((word,))
    particular = {("-I", str(path)) for path in instance_folders}
    return Recorded(
        source, compiler, tuple(word for flag in flags if flag not in particular for word in flag)
    )
