"""Runs the declared commands, without a shell, and reads their verdict."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ck_matrix.backends.command.recipe import Recipe, fill, placeholders
from ck_matrix.backends.process import Finished, StepError, execute, prerequisites, step
from ck_matrix.backends.protocol import Backend, Built, Device, Verdict
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Job, Problem

__all__ = ["CommandBackend"]

_HOST = Device("host", None, exclusive=False)
_SOME_FOLDER = Path("/out")


class CommandBackend(Backend):
    """Commands start in the root. With no device declared, everything runs on the host."""

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        for option in sorted(set(self.context.options) - {"device"}):
            raise InputError(f"the command back end has no option {option!r}; its one option is `device`")
        self._this_run = uuid.uuid4().hex
        for job in {job.target.cell: job for job in jobs}.values():
            try:
                self._check(job)
            except InputError as error:
                raise InputError(
                    f"in the settings of {job.target.backend} for {job.target.cell.op}: {error}"
                ) from None
        if "device" in self.context.options:
            return [Device(arch, arch) for arch in self.context.options["device"].split(",")]
        declared = jobs[0].settings.get("devices", []) if jobs else []
        try:
            return [
                Device(
                    str(own.get("name", own["arch"])), str(own["arch"]), _texts(own.get("environment", {}))
                )
                for own in declared
            ] or [_HOST]
        except (TypeError, KeyError, AttributeError):
            raise InputError(
                "`devices` is a list of {arch, name, environment}, in which arch is required"
            ) from None

    def choose_devices(self, job: Job, devices: Sequence[Device]) -> Sequence[Device]:
        return [own for own in devices if job.settings.get("run") and own.arch in (None, job.device)]

    def fingerprint(self, job: Job) -> Any:
        values = placeholders(job, self.context.root, _SOME_FOLDER)
        recipe = Recipe.of(job.settings)
        programs = [self._program(fill(command[:1], values)[0]) for command in recipe.build]
        # With no word on what the build reads, a cached one could be stale.
        return [programs, None if job.sources or recipe.depfile else self._this_run]

    def build(self, job: Job, folder: Path) -> Built:
        recipe, root = Recipe.of(job.settings), self.context.root
        values = placeholders(job, root, folder)
        commands = [fill(command, values) for command in recipe.build]
        try:
            for command in commands:
                step(Path(command[0]).name, command, root)
            named = [word for command in commands for word in command[1:]]
            if recipe.depfile:
                named += prerequisites(os.fsdecode((folder / recipe.depfile).read_bytes()))
        except (StepError, OSError) as error:
            return Built(str(error))
        inputs = {os.path.normpath(root / word) for word in named}
        return Built(inputs=tuple(sorted(filter(os.path.isfile, inputs))), assembly=recipe.assembly)

    def run(self, job: Job, problem: Problem, folder: Path, device: Device) -> Verdict:
        recipe = Recipe.of(job.settings)
        values = placeholders(job, self.context.root, folder, problem)
        output = ""
        for command in recipe.run:
            finished = execute(fill(command, values), self.context.root)
            output += finished.output
            if finished.code:
                break
        return _verdict(recipe, Finished(finished.code, output))

    def _check(self, job: Job) -> None:
        recipe, root = Recipe.of(job.settings), self.context.root
        for command in recipe.build:
            program = fill(command, placeholders(job, root, _SOME_FOLDER))[0]
            if self._program(program) is None and not program.startswith(f"{_SOME_FOLDER}/"):
                raise InputError(f"the program {program!r} was not found")
        for command in recipe.run:
            for problem in job.problems:
                fill(command, placeholders(job, root, _SOME_FOLDER, problem))

    def _program(self, name: str) -> tuple[int, int] | None:
        return _identity(str(self.context.root / name) if "/" in name else name, self._this_run)


@functools.lru_cache(maxsize=256)
def _identity(program: str, run: str) -> tuple[int, int] | None:
    """Size and age stand for a compiler's version."""
    found = shutil.which(program)
    return (Path(found).stat().st_size, Path(found).stat().st_mtime_ns) if found else None


def _texts(mapping: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in mapping.items()}


def _verdict(recipe: Recipe, finished: Finished) -> Verdict:
    """Exit 0 passes and exit 1 means wrong numbers, unless the output says otherwise."""
    said = {status: pattern.search(finished.output) for status, pattern in recipe.verdict.items()}
    if finished.code >= 0 and (match := said.get("wrong") or said.get("refused")):
        line = finished.output[finished.output.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
        return Verdict("wrong" if said.get("wrong") else "refused", line.strip()[:400])
    if finished.code:
        return Verdict("wrong" if finished.code == 1 and "wrong" not in said else "crashed", str(finished))
    if "passed" in said and not said["passed"]:
        return Verdict(
            "crashed", f"exit status 0, but the output does not say that it passed: {finished.complaint}"
        )
    metrics = {}
    for name, pattern in recipe.metrics.items():
        with contextlib.suppress(ValueError, TypeError):
            if (match := pattern.search(finished.output)) and math.isfinite(float(match[1])):
                metrics[name] = float(match[1])
    return Verdict("passed", metrics=metrics)
