"""Finding the HIP compiler, settling its flags, and compiling with it."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix.backends.process import Finished, execute, prerequisites, step
from ck_matrix.ck.compile_commands import choose, read_compile_commands
from ck_matrix.ck.engine import Engine
from ck_matrix.ck.rocm import find_rocm_tool
from ck_matrix.errors import InputError

__all__ = ["Toolchain", "Toolchains", "find_program", "split_option"]

# hipcc comes last: it hands its arguments to a shell, which can break quotes and spaces.
_COMPILERS = ("amdclang++", "hipcc")
_PATIENCE_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Toolchain:
    """A compiler that is known to work for one gfx, with the flags of one op."""

    compiler: str
    version: str
    flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    launcher: tuple[str, ...]

    def build(self, source: Path, program: str, folder: Path, flags: Sequence[str] = ()) -> list[Path]:
        """Make `folder/program`; return the files that the compiler read, other than those in `folder`.

        Linking is a call of its own and paths into `folder` are relative, or a compiler cache could not hit.
        """
        outputs = ["-MMD", "-MF", "unit.d", "-o", "unit.o"]
        step(
            "the compiler",
            [*self.launcher, self.compiler, *self.flags, *flags, *outputs, "-c", source],
            folder,
        )
        step("the linker", [self.compiler, "unit.o", *self.link_flags, "-o", program], folder)
        read = prerequisites(os.fsdecode((folder / "unit.d").read_bytes()))
        for leftover in ("unit.d", "unit.o"):
            (folder / leftover).unlink()
        inside = folder.resolve()
        paths = {Path(os.path.normpath(inside / name)) for name in read}
        return sorted(path for path in paths if not path.is_relative_to(inside))


def split_option(name: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"--set {name}: {str(error).lower()}") from None


def find_program(role: str, name: str) -> str:
    """The absolute path, since builds run in other folders. Links stay: compilers act on their own name."""
    found = shutil.which(Path(name).expanduser())
    if found is None:
        raise InputError(f"the {role} {name} was not found, or is not executable")
    return str(Path(found).absolute())


class Toolchains:
    """Settles a `Toolchain` for each op and gfx, asking the compiler each question once."""

    def __init__(self, checkout: Path, options: Mapping[str, str]) -> None:
        self._checkout = checkout
        self._chosen = options.get("compiler") or os.environ.get("HIPCXX")
        self._extra = split_option("flags", options.get("flags", ""))
        self._extra_link = split_option("link_flags", options.get("link_flags", ""))
        self._launcher = _launcher(options)
        paths = filter(None, options.get("compile_commands", "").split(os.pathsep))
        self._recorded = [entry for path in paths for entry in read_compile_commands(Path(path), checkout)]
        self._try: Callable[..., Finished] = functools.cache(_try)

    def get(self, settings: Mapping[str, Any], engine: Engine, gfx: str) -> Toolchain:
        data = settings["compile"]
        if self._recorded:
            recorded = choose(self._recorded, engine.folder(self._checkout) / engine.source, gfx)
            compiler = find_program("compiler", self._chosen or recorded.compiler)
            flags, probed = [*recorded.flags, *self._extra], []
        else:
            compiler = self._compiler()
            flags, probed = [*self._flags(data, gfx), *self._extra], data["probed"]
        if (trial := self._try(compiler, *flags, "-c", "empty.cpp")).code:
            raise InputError(f"{compiler} cannot compile an empty file for {gfx}: {trial.complaint}")
        for words in probed:
            if not self._try(compiler, *flags, *words, "-c", "empty.cpp").code:
                flags += words
        if self._launcher:
            # The flag also compresses preprocessed text. ccache then sees no header and serves stale objects.
            flags = [flag for flag in flags if flag != "--offload-compress"]
        link_flags = (*data["link"], f"--offload-arch={gfx}", *self._extra_link, *engine.libraries)
        if engine.libraries and (trial := self._try(compiler, "empty.cpp", *link_flags)).code:
            raise InputError(f"{engine.id} needs {' '.join(engine.libraries)}: {trial.complaint}")
        version = self._try(compiler, "--version").output
        return Toolchain(compiler, version, tuple(flags), link_flags, self._launcher)

    def _compiler(self) -> str:
        if self._chosen:
            return find_program("compiler", self._chosen)
        for name in _COMPILERS:
            if found := find_rocm_tool(name):
                return found
        raise InputError(
            f"no HIP compiler: neither {' nor '.join(_COMPILERS)} was found; "
            "set ROCM_PATH or pass --set compiler=PATH"
        )

    def _flags(self, data: Mapping[str, Any], gfx: str) -> list[str]:
        if gfx not in data["gfx"]:
            raise InputError(f"the ck back end has no flags for {gfx}; add them to settings.compile.gfx")
        folders = [f"-I{self._checkout / folder}" for folder in data["include"]]
        return [*data["flags"], f"--offload-arch={gfx}", *data["gfx"][gfx], *folders]


def _launcher(options: Mapping[str, str]) -> tuple[str, ...]:
    if "launcher" in options:
        words = split_option("launcher", options["launcher"])
    else:
        words = list(filter(None, os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "").split(";")))
    return (find_program("compiler launcher", words[0]), *words[1:]) if words else ()


def _try(*command: str) -> Finished:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "empty.cpp").write_text("int main() { return 0; }\n")
        return execute(command, Path(scratch), log=False, timeout=_PATIENCE_SECONDS)
