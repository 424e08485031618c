"""Find the HIP compiler, settle its flags, and compile with it."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ck_matrix.backends.process import prerequisites, step
from ck_matrix.backends.protocol import Built
from ck_matrix.backends.rocm import find_rocm_tool
from ck_matrix.ck.compile_commands import RecordedCommand, choose_command, read_compile_commands
from ck_matrix.ck.instance import coordinate
from ck_matrix.ck.probing import EMPTY_PROGRAM, CompilerProbe
from ck_matrix.errors import InputError
from ck_matrix.files import file_digest
from ck_matrix.model.targets import Job

__all__ = ["BuildInputs", "Toolchain", "ToolchainFinder", "find_program", "split_option"]

# hipcc comes last: it hands its arguments to a shell, which can break quotes and spaces.
_COMPILERS = ("amdclang++", "hipcc")
# Flags for code generation mean nothing to the preprocessor, and CK's CMake may have added -Werror.
_PREPROCESSING = ("-Wno-unused-command-line-argument",)


@dataclass(slots=True)
class BuildInputs:
    """What the steps of one build have read, and where they looked. The cache watches both."""

    files: set[Path] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)

    def built(self, **facts: Any) -> Built:
        inputs = tuple(sorted(map(str, self.files)))
        return Built(facts=facts, inputs=inputs, searched=tuple(sorted(self.folders)), reads_generated=True)


@dataclass(frozen=True, slots=True)
class Toolchain:
    """A compiler that is known to work for one gfx, with the flags of one op.

    Linking is a call of its own, and paths into the build folder are relative. Otherwise a compiler cache
    could never hit.
    """

    compiler: str
    version: str
    flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    launcher: tuple[str, ...]
    identity: str
    """See `CompilerProbe.identity`."""
    passes: tuple[tuple[str, ...], ...]
    include_folders: tuple[str, ...]

    @property
    def release(self) -> str:
        """The line of `--version` that names the compiler. hipcc prints HIP's version before it."""
        lines = self.version.splitlines() or [""]
        return next((line for line in lines if "clang version" in line), lines[0])

    def compile(self, source: Path, flags: Sequence[str], folder: Path, inputs: BuildInputs) -> str:
        """Compile `source` into `folder`, add what was read to `inputs`, and return the object's name."""
        command = [self.compiler, *self.flags, *flags]
        names = self._dependencies(command, source, folder)

        # ccache learns of headers from the host pass alone, and misses one that hides another. It does
        # hash the seed, which changes no code. So the seed stands for all that the compiler will read.
        seed = hashlib.sha256(self.identity.encode())
        for name in names:
            seed.update(os.fsencode(f"{name}\0{file_digest(folder / name)}"))
        object_file = f"{source.stem}.o"
        arguments = [f"-frandom-seed={seed.hexdigest()[:32]}", "-o", object_file, "-c", str(source)]
        step("the compiler", [*self.launcher, *command, *arguments], folder)

        self._record(names, flags, folder, inputs)
        return object_file

    def link(self, object_files: Sequence[str], output: str, folder: Path) -> None:
        step("the linker", [self.compiler, *object_files, *self.link_flags, "-o", output], folder)
        # A run needs only the output, and the cache keeps whatever is left.
        for name in object_files:
            (folder / name).unlink()

    def _dependencies(self, command: Sequence[str], source: Path, folder: Path) -> list[str]:
        """Every file that compiling `source` reads, system headers included, as the compiler names it.

        The dependency file of a normal compile lacks the headers that only device code includes, so each
        pass is preprocessed by itself.
        """
        names = set()
        depfile = folder / "dependencies.d"
        for pass_flags in self.passes:
            arguments = [*pass_flags, *_PREPROCESSING, "-M", "-MF", depfile.name, str(source)]
            step("the compiler", [*command, *arguments], folder)
            names.update(prerequisites(os.fsdecode(depfile.read_bytes())))
            depfile.unlink()
        return sorted(names)

    def _record(self, names: Sequence[str], flags: Sequence[str], folder: Path, inputs: BuildInputs) -> None:
        build_folder = folder.resolve()
        inputs.folders.update(self.include_folders)
        inputs.folders.update(flag.removeprefix("-I") for flag in flags if flag.startswith("-I/"))
        for name in names:
            # An absolute path stays as it is: `LINK/../x.h` is not `x.h`, and the link may be moved.
            path = Path(name) if name.startswith("/") else (build_folder / name).resolve()
            # Generated files are no inputs. What the generator read is watched in their place.
            if not path.is_relative_to(build_folder):
                inputs.files.add(path)


def split_option(name: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"--set {name}: {str(error).lower()}") from None


def find_program(role: str, name: str) -> str:
    """The absolute path, since builds run in other folders. Links stay: a compiler acts on its name."""
    found = shutil.which(Path(name).expanduser())
    if found is None:
        raise InputError(f"the {role} {name} was not found, or is not executable")
    return str(Path(found).absolute())


class ToolchainFinder:
    """Settles a `Toolchain` for each op and gfx, from the `compile` settings and the run's options."""

    def __init__(self, checkout: Path, options: Mapping[str, str]) -> None:
        self.probe = CompilerProbe()
        self._checkout = checkout
        self._chosen_compiler = options.get("compiler") or os.environ.get("HIPCXX")
        self._added_flags = split_option("flags", options.get("flags", ""))
        self._added_link_flags = split_option("link_flags", options.get("link_flags", ""))
        self._launcher = _launcher(options)
        self._recorded: list[RecordedCommand] = []
        for path in filter(None, options.get("compile_commands", "").split(os.pathsep)):
            self._recorded += read_compile_commands(Path(path), checkout)

    def find(self, job: Job, source: Path | None = None, libraries: Sequence[str] = ()) -> Toolchain:
        """`source` is the op's main source, by which a command of `compile_commands.json` is chosen."""
        settings, gfx = job.settings["compile"], coordinate(job.target.cell, "gfx")
        if self._recorded:
            # CMake has done the probing already.
            recorded = choose_command(self._recorded, source, gfx)
            compiler = find_program("compiler", self._chosen_compiler or recorded.compiler)
            flags, probed = list(recorded.flags), []
        else:
            compiler = self._compiler()
            flags, probed = self._flags(settings, gfx, job.attributes["gfx"].get("like")), settings["probed"]
        if not self.probe.is_from_amd(compiler):
            for group in settings.get("amd_only", ()):
                flags = _without(flags, group)
        # The user's flags come after that, so they can put those back, and win over the settings'.
        flags += self._added_flags

        # The compiler must work without the probed flags, or each of them would seem to be rejected.
        trial = self.probe.ask(compiler, *flags, "-c", EMPTY_PROGRAM)
        if trial.code:
            raise InputError(f"{compiler} cannot compile an empty file for {gfx}: {trial.complaint}")
        for group in probed:
            if not self.probe.ask(compiler, *flags, *group, "-c", EMPTY_PROGRAM).code:
                flags += group
        if self._launcher:
            # The flag also compresses preprocessed text, in which ccache then finds no header.
            flags = _without(flags, ["--offload-compress"])

        link_flags = (*settings["link"], f"--offload-arch={gfx}", *self._added_link_flags, *libraries)
        # A launcher may add flags of its own, so the questions go through it.
        command = (*self._launcher, compiler, *flags, *_PREPROCESSING)
        return Toolchain(
            compiler=compiler,
            version=self.probe.version(compiler),
            flags=tuple(flags),
            link_flags=link_flags,
            launcher=self._launcher,
            identity=self.probe.identity(command, (compiler, *link_flags)),
            passes=self.probe.passes(command),
            include_folders=self.probe.include_folders(command),
        )

    def _compiler(self) -> str:
        if self._chosen_compiler:
            return find_program("compiler", self._chosen_compiler)
        for name in _COMPILERS:
            if found := find_rocm_tool(name):
                return found
        raise InputError(
            f"no HIP compiler: neither {' nor '.join(_COMPILERS)} was found; "
            "set ROCM_PATH or pass --set compiler=PATH"
        )

    def _flags(self, settings: Mapping[str, Any], gfx: str, like: str | None) -> list[str]:
        defines = settings["gfx"].get(gfx, settings["gfx"].get(like))
        if defines is None:
            raise InputError(f"the ck back end has no flags for {gfx}; add them to settings.compile.gfx")
        flags = [*settings["flags"], f"--offload-arch={gfx}", *defines]
        # Without it, CK's host code and device code choose different types. gfx90a is 0x090A.
        flags.append(f"-DCK_CMAKE_GPU_TARGET_IDS=0x{gfx.removeprefix('gfx').upper():0>4}")
        for folder in settings["include"]:
            flags.append(f"-I{self._checkout / folder}")
        return flags


def _without(flags: Sequence[str], group: Sequence[str]) -> list[str]:
    """`flags` without each occurrence of the consecutive words in `group`."""
    kept: list[str] = []
    for flag in flags:
        kept.append(flag)
        if kept[-len(group) :] == list(group):
            del kept[-len(group) :]
    return kept


def _launcher(options: Mapping[str, str]) -> tuple[str, ...]:
    if "launcher" in options:
        words = split_option("launcher", options["launcher"])
    else:
        # CMake separates the words of a list with semicolons.
        words = list(filter(None, os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "").split(";")))
    return (find_program("compiler launcher", words[0]), *words[1:]) if words else ()
