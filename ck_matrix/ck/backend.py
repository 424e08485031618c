"""The driver that the scheduler talks to."""

from __future__ import annotations

import math
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ck_matrix.backends.process import StepError
from ck_matrix.backends.protocol import Backend, Built, Context, Device, Verdict
from ck_matrix.ck.checkout import find_checkout
from ck_matrix.ck.engine import Engine, check_settings
from ck_matrix.ck.fmha import FmhaRecipe
from ck_matrix.ck.gemm import GemmRecipe
from ck_matrix.ck.instance import coordinate, passed_through
from ck_matrix.ck.recipe import Recipe
from ck_matrix.ck.reduce import ReduceRecipe
from ck_matrix.ck.rocm import find_gpus
from ck_matrix.ck.toolchain import Toolchains, find_program, split_option
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import Cell, Job, Problem

__all__ = ["CkBackend"]

_RECIPES: Mapping[str, Callable[..., Recipe]] = {
    "gemm": GemmRecipe,
    "gtest": ReduceRecipe,
    "dispatcher": FmhaRecipe,
}
_OPTIONS = (
    "arguments",
    "ck_root",
    "compile_commands",
    "compiler",
    "flags",
    "launcher",
    "link_flags",
    "memory_per_build",
    "python",
)
_GIB_PER_BUILD = "2"
_MOST_FILES_NAMED = 3


class CkBackend(Backend):
    """Builds exactly the planned targets of a CK checkout, without CMake and without writing into it."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        for name in context.options:
            if name not in _OPTIONS:
                raise InputError(f"--set: {unknown('option', name, _OPTIONS)}")
        self.memory_per_build = _bytes(context.options.get("memory_per_build", _GIB_PER_BUILD))
        self._recipes: dict[Cell, Recipe] = {}

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        checkout, options = self.code_under_test(), self.context.options
        python = find_program("Python interpreter", options.get("python", sys.executable))
        toolchains, extras = Toolchains(checkout, options), passed_through(self.context.config)
        engines: dict[str, Engine] = {}
        required: set[Path] = set()
        for job in jobs:
            cell = job.target.cell
            if cell.op not in engines:
                engines[cell.op] = self._engine(job)
            if cell not in self._recipes:
                engine = engines[cell.op]
                toolchain = toolchains.get(job.settings, engine, coordinate(cell, "gfx"))
                self._recipes[cell] = _RECIPES[engine.kind](checkout, engine, toolchain, python, extras)
            required.update(self._recipes[cell].required(job))
        if missing := sorted(str(path.relative_to(checkout)) for path in required if not path.exists()):
            more = f" and {len(missing) - _MOST_FILES_NAMED} more" if missing[_MOST_FILES_NAMED:] else ""
            raise InputError(f"the checkout {checkout} lacks {', '.join(missing[:_MOST_FILES_NAMED])}{more}")
        return [] if self.context.build_only else find_gpus()

    def fingerprint(self, job: Job) -> Any:
        recipe = self._recipes[job.target.cell]
        tools = recipe.toolchain
        # The path counts: `Built.inputs` would go on watching the old checkout.
        return [
            str(recipe.checkout),
            tools.compiler,
            tools.version,
            tools.flags,
            tools.link_flags,
            recipe.extras,
        ]

    def build(self, job: Job, folder: Path) -> Built:
        try:
            return self._recipes[job.target.cell].build(job, folder)
        except StepError as error:
            return Built(error=str(error))

    def run(self, job: Job, problem: Problem, folder: Path, device: Device) -> Verdict:
        with tempfile.TemporaryDirectory(prefix="ck-matrix-") as scratch:
            return self._recipes[job.target.cell].run(job, problem, folder, Path(scratch))

    def code_under_test(self) -> Path:
        return find_checkout(self.context.options.get("ck_root"))

    def _engine(self, job: Job) -> Engine:
        check_settings(job.settings)
        engine = Engine.of(job.settings, job.target.cell.op)
        if not engine.has_instances:
            return engine
        added = split_option("arguments", self.context.options.get("arguments", ""))
        return replace(engine, arguments=(*engine.arguments, *added))


def _bytes(gib: str) -> int:
    try:
        if 0 <= float(gib) < math.inf:
            return int(float(gib) * (1 << 30))
    except ValueError:
        pass
    raise InputError(f"--set memory_per_build: {gib!r} is not a number of GiB")
