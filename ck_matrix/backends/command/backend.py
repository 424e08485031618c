"""Runs the declared commands, without a shell, and reads their verdict."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ck_matrix.backends.command import reuse
from ck_matrix.backends.command.recipe import CommandRecipe, fill, placeholders
from ck_matrix.backends.devices import declared_devices
from ck_matrix.backends.process import Finished, Hit, StepError, execute, step
from ck_matrix.backends.protocol import Backend, Built, Context, Device, Verdict
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Job, Problem

__all__ = ["CommandBackend"]

_SOME_FOLDER = Path("/out")
_COMPILER = re.compile(
    r"([\w.]+-)*(cc|c\+\+|gcc|g\+\+|(amd)?clang(\+\+)?|hipcc|nvcc|icp?x|gfortran)(-[\d.]+)?"
)
_SKIP_STATUSES = (0, 77)
"""77 is what Automake, Meson and many CTest suites use for a skip."""


class CommandBackend(Backend):
    """Commands start in the root. A space that declares no device runs on the host."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        for option in sorted(set(context.options) - {"device"}):
            raise InputError(f"the command back end has no option {option!r}; its one option is `device`")
        # All by op, since an op has one space.
        self._recipes: dict[str, CommandRecipe] = {}
        self._devices: dict[str, list[Device]] = {}
        self._environments: dict[str, dict[str, str]] = {}
        """For the builds that may be reused."""
        self._compilers: set[str] = set()

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        for job in {job.target.cell: job for job in jobs}.values():
            op = job.target.cell.op
            try:
                self._check(job)
            except InputError as error:
                raise InputError(f"in the settings of {job.target.backend} for {op}: {error}") from None
            if op not in self._devices:
                self._devices[op] = declared_devices(self.context, job.settings)
                if (recipe := self._recipe(job)).reuse is not None:
                    self._environments[op] = reuse.environment(recipe, job, self.context.root)
        devices: list[Device] = []
        for declared in self._devices.values():
            devices += [device for device in declared if device not in devices]
        return devices

    def tool_versions(self) -> Mapping[str, str]:
        """Only programs that are named like compilers are asked: to others, `--version` may mean anything."""
        versions = {}
        for compiler in sorted(self._compilers):
            answer = execute([compiler, "--version"], self.context.root, log=False, timeout=60)
            if not answer.code:
                lines = answer.output.strip().splitlines() or [""]
                versions[Path(compiler).name] = next(
                    (line for line in lines if re.search(r"\d\.\d", line)), lines[0]
                )
        return versions

    def choose_devices(self, job: Job, devices: Sequence[Device]) -> Sequence[Device]:
        return [device for device in self._devices[job.target.cell.op] if device.arch in (None, job.device)]

    def has_build(self, job: Job) -> bool:
        return bool(self._recipe(job).build)

    def has_run(self, job: Job) -> bool:
        return bool(self._recipe(job).run)

    def can_reuse(self, job: Job) -> bool:
        return self._recipe(job).reuse is not None

    def fingerprint(self, job: Job) -> Any:
        # A build may hold the root's path, and reach through it into the checkout that made it.
        root, commands = self.context.root, self._build_commands(job, _SOME_FOLDER)
        return [
            str(root),
            commands,
            reuse.programs(commands, root),
            reuse.deciding(self._environments[job.target.cell.op]),
        ]

    def build(self, job: Job, folder: Path) -> Built:
        recipe, root, commands = self._recipe(job), self.context.root, self._build_commands(job, folder)
        environment = self._environments.get(job.target.cell.op)
        try:
            for command in commands:
                step(command[0].rpartition("/")[2], command, root, environment)
        except StepError as error:
            return Built(str(error), signal=error.signal)
        if environment is None:
            return Built(assembly=recipe.assembly)
        depfile = folder / recipe.depfile if recipe.depfile else None
        if depfile and not depfile.is_file():
            return Built(f"the build wrote no {recipe.depfile}, which `depfile` names")
        inputs, searched = reuse.inputs(commands, depfile, environment, root, folder)
        return Built(inputs=inputs, searched=searched, assembly=recipe.assembly)

    def run(self, job: Job, problem: Problem, folder: Path, device: Device) -> Verdict:
        recipe, values = self._recipe(job), placeholders(job, self.context.root, folder, problem)
        hits: dict[str, Hit] = {}
        warnings = []
        for command in recipe.run:
            finished = execute(fill(command, values), self.context.root, patterns=recipe.patterns)
            hits = {**finished.hits, **hits}
            if finished.left_children:
                warnings.append("the test left a process running, which was killed")
            if finished.code:
                break
        return _verdict(recipe, finished, hits, warnings)

    def _recipe(self, job: Job) -> CommandRecipe:
        if (op := job.target.cell.op) not in self._recipes:
            self._recipes[op] = CommandRecipe.of(job.settings)
        return self._recipes[op]

    def _build_commands(self, job: Job, folder: Path) -> list[list[str]]:
        values = placeholders(job, self.context.root, folder)
        return [fill(command, values) for command in self._recipe(job).build]

    def _check(self, job: Job) -> None:
        root = self.context.root
        for command in self._build_commands(job, _SOME_FOLDER):
            program = command[0]
            if not reuse.find_program(program, root) and not program.startswith(f"{_SOME_FOLDER}/"):
                raise InputError(f"the program {program!r} was not found")
            for word in command[:3]:  # it may follow a launcher
                if _COMPILER.fullmatch(os.path.basename(word)) and (found := reuse.find_program(word, root)):  # noqa: PTH119
                    self._compilers.add(found)
        for template in self._recipe(job).run:
            for problem in job.problems:
                fill(template, placeholders(job, root, _SOME_FOLDER, problem))


def _verdict(recipe: CommandRecipe, last: Finished, hits: Mapping[str, Hit], warnings: list[str]) -> Verdict:
    """Exit 0 passes and exit 1 means wrong numbers, unless the output says otherwise."""
    if last.code >= 0 and "wrong" in hits:
        return Verdict("wrong", hits["wrong"].line)
    if last.code >= 0 and "refused" in hits:
        return Verdict("refused", hits["refused"].line)
    if last.code in _SKIP_STATUSES and "skipped" in hits:
        return Verdict("skipped", hits["skipped"].line)
    if last.code:
        is_wrong = last.code == 1 and "wrong" not in recipe.patterns
        return Verdict("wrong" if is_wrong else "crashed", str(last), signal=last.signal)
    if "passed" in recipe.patterns and "passed" not in hits:
        return Verdict(
            "crashed", f"exit status 0, but the output does not say that it passed: {last.complaint}"
        )

    metrics = {}
    for key, name in recipe.metrics.items():
        if key in hits:
            try:
                value = float(hits[key].group or "")
            except ValueError:
                value = math.nan
            if math.isfinite(value):
                metrics[name] = value
            else:
                warnings.append(f"the metric {name} could not be read from {hits[key].group!r}")
    return Verdict("passed", metrics=metrics, warnings=tuple(warnings))
