"""What goes into a build for which the matrix vouches with `reuse`.

Nobody can know what an arbitrary command reads, so by default it builds anew. With `reuse`, the matrix says
that its files are the `sources`, those in the `depfile`, and the files and programs that its arguments name.
The environment needs no such promise: the build gets only the variables that count towards its key.
"""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ck_matrix.backends.command.recipe import CommandRecipe
from ck_matrix.backends.environment import (
    INCLUDE_PATH_VARIABLES,
    USUAL_COMPILERS,
    variables_named_in,
    variables_of_toolchain,
)
from ck_matrix.model.targets import Job

__all__ = ["deciding", "environment", "find_program", "inputs", "programs"]

Commands = Sequence[Sequence[str]]

_ALWAYS = (
    "PATH",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "ROCM_PATH",
    "HIP_PATH",
    "CUDA_HOME",
    "LANG",
)
_HARMLESS = re.compile(r"HOME|USER|LOGNAME|TMPDIR|XDG_CACHE_HOME|S?CCACHE_\w+")
"""They say where a tool keeps its own files, which changes no output."""
_BEFORE_A_PATH = re.compile(r"@|-[IL]|-isystem|-iquote|-include|[^=]*=")


def environment(recipe: CommandRecipe, job: Job, root: Path) -> dict[str, str]:
    """The usual variables of a toolchain, those that the sources or commands name, and those listed."""
    texts = [json.dumps(job.settings).encode(), *((root / name).read_bytes() for name in job.sources)]
    names = {*_ALWAYS, *(recipe.reuse or ()), *variables_of_toolchain(), *variables_named_in(texts)}
    return {name: value for name, value in os.environ.items() if name in names or _HARMLESS.fullmatch(name)}


def deciding(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _HARMLESS.fullmatch(name)}


def find_program(word: str, root: Path) -> str | None:
    return shutil.which(str(root / word) if "/" in word else word)


def programs(commands: Commands, root: Path) -> list[str]:
    """Any argument may be one: a compiler often follows `ccache` or `env`, or stands behind `make`."""
    words = {word for command in commands for word in command if not word.startswith("-")}
    return sorted(filter(None, (find_program(word, root) for word in words.union(USUAL_COMPILERS))))


def inputs(
    commands: Commands, variables: Mapping[str, str], root: Path, out: Path
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The files that the commands name, and the folders in which a new file could take the place of one.

    Paths stay as they were spelt. To tidy `LINK/../x.h` would name another file, and to resolve the link
    would miss that it was later turned elsewhere.
    """
    files, folders = set(programs(commands, root)), {str(root)}
    words = [word for command in commands for word in command[1:]]
    for name in INCLUDE_PATH_VARIABLES:
        words += variables.get(name, "").split(os.pathsep)
    for path in _paths(words, root):
        if os.path.isfile(path):  # noqa: PTH113  (a word may be too long for `Path.is_file`)
            files.add(path)
        elif os.path.isdir(path) and not _is_within(path, root):  # noqa: PTH112
            folders.add(path)
    return tuple(sorted(files)), tuple(sorted(name for name in folders if not Path(name).is_relative_to(out)))


def _paths(words: Sequence[str], root: Path, opened: tuple[Path, ...] = ()) -> Iterator[str]:
    for word in filter(None, words):
        yield str(root / word)
        if (prefix := _BEFORE_A_PATH.match(word)) and word[prefix.end() :]:
            path = root / word[prefix.end() :]
            yield str(path)
            if word.startswith("@") and path not in opened and os.path.isfile(path):  # noqa: PTH113
                # The arguments in a response file may name further files and folders.
                more = path.read_text(errors="replace").split()
                yield from _paths([inner.strip("\"'") for inner in more], root, (*opened, path))


@functools.cache
def _is_within(path: str, root: Path) -> bool:
    """A folder that holds the root, as `/` does, is no include folder and is not walked either."""
    real, real_root = Path(path).resolve(), root.resolve()
    return real.is_relative_to(real_root) or real_root.is_relative_to(real)
