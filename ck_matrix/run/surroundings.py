"""Follow a back end's commands to what git knows nothing of: ignored files, programs and outside headers."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ck_matrix import git
from ck_matrix.backends.environment import INCLUDE_PATH_VARIABLES, USUAL_COMPILERS
from ck_matrix.files import MAX_FILE_BYTES, Tree, file_digest
from ck_matrix.resolve.sources import Mentions
from ck_matrix.review.relevance import Relevance

__all__ = ["Surroundings", "is_text", "surroundings_of"]

_SOURCE_SUFFIX = re.compile(r".*\.(h|hh|hpp|hxx|cuh|inc|inl|c|cc|cpp|cxx|cu|hip|py|sh|mk|rsp)")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n\0]+)', re.MULTILINE)
_INCLUDE_FOLDER = re.compile(rb"(?:-I|-isystem|-iquote)[ \t]*([^\s\"'\0]+)")
_COMPILER = re.compile(rf"(?<![\w.+-])(?:{'|'.join(map(re.escape, USUAL_COMPILERS))})(?![\w.+-])".encode())


@dataclass(slots=True)
class Surroundings:
    texts: list[bytes] = field(default_factory=list)
    """The commands' words, and the content of each file that they lead to."""
    shadows: dict[str, str] = field(default_factory=dict)
    """Digests of the ignored files that could be read in place of a file that git sees."""
    unversioned: dict[str, str] = field(default_factory=dict)
    """See `CodeState.unversioned`."""


def surroundings_of(
    files: Tree, root: Path, sources: Collection[str], words: Collection[str], relevance: Relevance
) -> Surroundings:
    found = Surroundings(list(map(os.fsencode, words)))
    reached = []
    for name in sorted(Mentions(files, root).reach(sources, words)):
        # Prose names all sorts of variables and programs.
        if (name in sources or relevance.matters(root, name, is_tracked=True)) and is_text(root / name):
            reached.append(name)
    if git.head_of(root):
        reached = _without_ignored_clutter(root, reached, sources, found)
    found.texts += [(root / name).read_bytes() for name in reached]
    _add_programs(root, words, found)
    _add_outside_headers(root, words, found)
    return found


def is_text(path: Path) -> bool:
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return False
        with path.open("rb") as file:
            return b"\0" not in file.read(1024)
    except OSError:
        return False


def _without_ignored_clutter(
    root: Path, names: Sequence[str], sources: Collection[str], found: Surroundings
) -> list[str]:
    """Most ignored files are a build's output. The sources among them are recorded, and the rest dropped."""
    visible = git.visible_files(root).union(sources)
    kept = [name for name in names if name in visible]
    namesakes = defaultdict(list)
    for name in kept:
        namesakes[Path(name).name].append(root / name)
    for name in names:
        if name in visible or not _SOURCE_SUFFIX.fullmatch(name):
            continue
        kept.append(name)
        digest, rivals = file_digest(root / name), namesakes.get(Path(name).name, ())
        # A mere copy, as `make install` leaves one, changes nothing.
        if rivals and digest not in map(file_digest, rivals):
            found.shadows[name] = digest
        else:
            found.unversioned[name] = digest
    return kept


def _add_programs(root: Path, words: Iterable[str], found: Surroundings) -> None:
    """A wrapper answers `--version` as the compiler behind it does, so only its text gives it away."""
    compilers: set[str] = set()
    for text in found.texts:
        compilers.update(map(bytes.decode, _COMPILER.findall(text)))
    for word in sorted(compilers.union(words)):
        program = shutil.which(str(root / word) if "/" in word else word) if "\0" not in word else None
        if program is None or Path(os.path.normpath(program)).is_relative_to(root):
            continue
        if is_text(Path(program)):
            # The first line names an interpreter, which two machines may keep in different places.
            script = Path(program).read_bytes().partition(b"\n")[2]
            found.texts.append(script)
            found.unversioned[word] = hashlib.sha256(script).hexdigest()
        else:
            # Two machines' shells may well differ by a patch, but their compilers must not.
            found.unversioned[word] = str(Path(program).stat().st_size) if word in compilers else "binary"


def _add_outside_headers(root: Path, words: Iterable[str], found: Surroundings) -> None:
    """Those in the include folders that are named. The compiler's own go with its version."""
    named = set(_INCLUDE_FOLDER.findall(b"\n".join(found.texts)))
    spellings = sorted({*map(os.fsdecode, named), *(word for word in words if "include" in word)})
    for variable in INCLUDE_PATH_VARIABLES:
        spellings += os.environ.get(variable, "").split(os.pathsep)
    folders = []
    for spelling in spellings:
        path = root / spelling.replace("{root}", str(root))
        if os.path.isdir(path) and not path.resolve().is_relative_to(root):  # noqa: PTH112  (never raises)
            folders.append(path)

    # Each text comes with the folder in which a quoted name is looked for first.
    pending: list[tuple[bytes, list[Path]]] = [(text, []) for text in found.texts] if folders else []
    seen: set[str] = set()
    while pending:
        text, beside = pending.pop()
        for name in sorted(set(map(os.fsdecode, _INCLUDE.findall(text))) - seen):
            seen.add(name)
            headers = [folder / name for folder in [*beside, *folders] if is_text(folder / name)]
            if headers:
                found.unversioned[f"<{name}>"] = "".join(map(file_digest, headers))
                pending += [(header.read_bytes(), [header.parent]) for header in headers]
