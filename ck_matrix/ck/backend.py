"""The two drivers that the scheduler talks to: one for CK's tile engine, and one for its dispatcher.

Neither runs CK's CMake for GEMM, or writes into the checkout. Each picks a recipe for every op and gfx, and
the recipe does the work.
"""

from __future__ import annotations

import abc
import math
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ck_matrix.backends.environment import rocm_version
from ck_matrix.backends.process import StepError
from ck_matrix.backends.protocol import Backend, Built, Context, Device, Verdict
from ck_matrix.backends.rocm import find_gpus
from ck_matrix.ck.checkout import find_checkout
from ck_matrix.ck.config import top_level_values
from ck_matrix.ck.engine import Engine, check_settings
from ck_matrix.ck.instance import coordinate
from ck_matrix.ck.probing import EMPTY_PROGRAM
from ck_matrix.ck.recipes.base import EngineRecipe, Recipe
from ck_matrix.ck.recipes.dispatcher import DispatcherRecipe
from ck_matrix.ck.recipes.fmha import FmhaRecipe
from ck_matrix.ck.recipes.gemm import GemmRecipe
from ck_matrix.ck.recipes.reduce import ReduceRecipe
from ck_matrix.ck.toolchain import ToolchainFinder, find_program, split_option
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import Job, Problem

__all__ = ["CkBackend", "CkDispatcherBackend"]

_RECIPES_BY_KIND: Mapping[str, type[EngineRecipe]] = {
    "gemm": GemmRecipe,
    "gtest": ReduceRecipe,
    "dispatcher": FmhaRecipe,
}
_SHARED_OPTIONS = (
    "ck_root",
    "compiler",
    "emulator",
    "flags",
    "launcher",
    "link_flags",
    "memory_per_build",
    "python",
)
_GIB_PER_BUILD = "2"
_MOST_FILES_NAMED = 3


class _CheckoutBackend(Backend):
    """Builds exactly the planned targets of a CK checkout."""

    known_options: ClassVar[tuple[str, ...]] = _SHARED_OPTIONS
    placement_options = frozenset({"ck_root", "memory_per_build"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        for name in context.options:
            if name not in self.known_options:
                raise InputError(f"--set: {unknown('option', name, self.known_options)}")
        self.memory_per_build = _gib_to_bytes(context.options.get("memory_per_build", _GIB_PER_BUILD))
        self._emulator = split_option("emulator", context.options.get("emulator", ""))
        # Both are by op and gfx.
        self._recipes: dict[tuple[str, str], Recipe] = {}
        self._fingerprints: dict[tuple[str, str], Any] = {}

    @abc.abstractmethod
    def _make_recipe(self, job: Job, checkout: Path, toolchains: ToolchainFinder) -> Recipe:
        """The recipe for the job's op and gfx."""

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        checkout = self.code_under_test()
        toolchains = ToolchainFinder(checkout, self.context.options)
        # All that can be missing is looked for now, so that it gives one error and not one for each target.
        required: set[Path] = set()
        for job in jobs:
            key = _key(job)
            if key not in self._recipes:
                self._recipes[key] = recipe = self._make_recipe(job, checkout, toolchains)
                recipe.check_tools()
                self._fingerprints[key] = recipe.fingerprint(toolchains.probe)
            required.update(self._recipes[key].required_files(job))
        _check_files_exist(required, checkout)

        if self.context.build_only:
            return []
        if self._emulator:
            # With no arch, a pass there is never verified.
            return [Device(f"emulator ({Path(self._emulator[0]).name})", None, exclusive=False)]
        return find_gpus()

    def choose_devices(self, job: Job, devices: Sequence[Device]) -> Sequence[Device]:
        return devices if self._emulator else super().choose_devices(job, devices)

    def fingerprint(self, job: Job) -> Any:
        return self._fingerprints[_key(job)]

    def build(self, job: Job, folder: Path) -> Built:
        try:
            return self._recipes[_key(job)].build(job, folder)
        except StepError as error:
            return Built(error=str(error), signal=error.signal)

    def run(self, job: Job, problem: Problem, folder: Path, device: Device) -> Verdict:
        with tempfile.TemporaryDirectory(prefix="ck-matrix-") as scratch:
            verdict = self._recipes[_key(job)].run(job, problem, folder, Path(scratch))
        # An emulator's timings say nothing about the GPU.
        return replace(verdict, metrics={}) if self._emulator else verdict

    def code_under_test(self) -> Path:
        return find_checkout(self.context.options.get("ck_root"))

    def tool_versions(self) -> Mapping[str, str]:
        compilers = {recipe.toolchain.release for recipe in self._recipes.values()}
        versions = {"compiler": "; ".join(sorted(compilers))} if compilers else {}
        if rocm := rocm_version():
            versions["rocm"] = rocm
        return versions

    def _python(self) -> str:
        return find_program("Python interpreter", self.context.options.get("python", sys.executable))

    def _emulator_command(self, gfx: str) -> tuple[str, ...]:
        # A machine that only builds need not have the emulator.
        if not self._emulator or self.context.build_only:
            return ()
        program, *arguments = [word.replace("{gfx}", gfx) for word in self._emulator]
        return (find_program("emulator", program), *arguments)


class CkBackend(_CheckoutBackend):
    """The driver `ck`: the tile engine."""

    known_options = (*_SHARED_OPTIONS, "arguments", "compile_commands")

    def _make_recipe(self, job: Job, checkout: Path, toolchains: ToolchainFinder) -> Recipe:
        op, gfx = _key(job)
        check_settings(job.settings)
        engine = Engine.of(job.settings, op)
        # Added arguments go into the recipe alone. They are not in the fingerprint, so they rebuild nothing.
        if engine.has_instances:
            added = split_option("arguments", self.context.options.get("arguments", ""))
            engine = replace(engine, arguments=(*engine.arguments, *added))

        source = engine.folder(checkout) / engine.source
        toolchain = toolchains.find(job, source, engine.libraries)
        # Linking an empty program shows whether the libraries are installed.
        if engine.libraries:
            trial = toolchains.probe.ask(toolchain.compiler, EMPTY_PROGRAM, *toolchain.link_flags)
            if trial.code:
                raise InputError(f"{engine.id} needs {' '.join(engine.libraries)}: {trial.complaint}")
        extras = top_level_values(self.context.config)
        recipe = _RECIPES_BY_KIND[engine.kind]
        return recipe(checkout, toolchain, self._python(), self._emulator_command(gfx), engine, extras)


class CkDispatcherBackend(_CheckoutBackend):
    """The driver `ck-dispatcher`: the GEMM variants of the dispatcher."""

    def _make_recipe(self, job: Job, checkout: Path, toolchains: ToolchainFinder) -> Recipe:
        op, gfx = _key(job)
        settings = job.settings
        check_settings(settings, driver="ck-dispatcher")
        if op not in settings["variants"]:
            raise InputError(f"the dispatcher's variant for {op} is not known; add it to settings.variants")
        toolchain = toolchains.find(job)
        variant, emulator = settings["variants"][op], self._emulator_command(gfx)
        return DispatcherRecipe(checkout, toolchain, self._python(), emulator, variant, settings["tolerance"])


def _key(job: Job) -> tuple[str, str]:
    return job.target.cell.op, coordinate(job.target.cell, "gfx")


def _check_files_exist(paths: set[Path], checkout: Path) -> None:
    missing = sorted(str(path.relative_to(checkout)) for path in paths if not path.exists())
    if missing:
        unnamed = len(missing) - _MOST_FILES_NAMED
        more = f" and {unnamed} more" if unnamed > 0 else ""
        raise InputError(f"the checkout {checkout} lacks {', '.join(missing[:_MOST_FILES_NAMED])}{more}")


def _gib_to_bytes(gib: str) -> int:
    try:
        if 0 <= float(gib) < math.inf:
            return int(float(gib) * (1 << 30))
    except ValueError:
        pass
    raise InputError(f"--set memory_per_build: {gib!r} is not a number of GiB")
