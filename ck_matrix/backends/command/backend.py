"""Runs the declared commands, without a shell, and reads their verdict."""

from __future__ import annotations

import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ck_matrix.backends.command import reuse
from ck_matrix.backends.command.batches import BatchMember, batch_size, batches, instance_of, spread
from ck_matrix.backends.command.listing import Disassembly
from ck_matrix.backends.command.recipe import BatchRecipe, CommandRecipe, fill, placeholders
from ck_matrix.backends.devices import declared_devices
from ck_matrix.backends.process import Finished, Hit, StepError, execute, prerequisites, step
from ck_matrix.backends.protocol import Backend, Built, BuiltPart, Context, Device, Unit, Verdict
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

    builds_ignore_target = True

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
                if batch := recipe.batch:
                    least = (batch.base_mb + batch.instance_mb) << 20
                    self.memory_per_build = max(self.memory_per_build, least)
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
        recipe = self._recipe(job)
        # A build that is told its target's id may look up all else about it.
        is_for_one_target = recipe.build_uses_id or not recipe.share
        return [
            str(root),
            commands,
            recipe.batch and self._instance(job, recipe.batch).line,
            is_for_one_target and [job.target.id, job.target.params, job.attributes, job.derived, job.needs],
            reuse.programs(commands, root),
            reuse.deciding(self._environments[job.target.cell.op]),
        ]

    def run_may_write(self, job: Job) -> bool:
        recipe = self._recipe(job)
        return bool(recipe.build) and recipe.run_uses_out

    def units(self, jobs: Sequence[Job], builders: int, machines: int) -> Iterable[Unit]:
        units = []
        alike: defaultdict[object, list[Job]] = defaultdict(list)
        settings_of_op: dict[str, str] = {}
        for job in jobs:
            recipe, op = self._recipe(job), job.target.cell.op
            if not (recipe.build and recipe.share):
                units.append(Unit(((job,),)))
                continue
            if op not in settings_of_op:
                settings_of_op[op] = json.dumps([job.settings, job.sources, job.build_timeout], default=str)
            commands = tuple(map(tuple, self._build_commands(job, _SOME_FOLDER)))
            alike[settings_of_op[op], commands].append(job)

        batched = []
        for group in alike.values():
            if batch := self._recipe(group[0]).batch:
                by_instance = defaultdict(list)
                for job in group:
                    by_instance[self._instance(job, batch)].append(job)
                batched.append((batch, by_instance))
            else:
                # A unit runs on one machine, so on a cluster a second build is better than an idle worker.
                units += spread(group, math.ceil(len(jobs) / builders) if machines > 1 else len(group))
        instances = sum(len(by_instance) for _, by_instance in batched)
        for batch, by_instance in batched:
            units += batches(by_instance, batch_size(batch, instances, builders, machines))
        return units

    def build_unit(self, unit: Unit, folder: Path) -> Built:
        job, root = unit.parts[0][0], self.context.root
        recipe, commands = self._recipe(job), self._build_commands(job, folder)
        instances = []
        if recipe.batch:
            instances = [self._instance(part[0], recipe.batch) for part in unit.parts]
            lines = "".join(f"{instance.line}\n" for instance in instances)
            (folder / recipe.batch.file).write_text(lines, "utf-8")
            os.write(1, f"{recipe.batch.file}:\n{lines}".encode())  # the log must show what was compiled
        environment = self._environments.get(job.target.cell.op)
        try:
            for command in commands:
                step(command[0].rpartition("/")[2], command, root, environment)
        except StepError as error:
            return Built(str(error), signal=error.signal)

        inputs: set[str] = set()
        searched: tuple[str, ...] = ()
        if environment is not None:
            named, searched = reuse.inputs(commands, environment, root, folder)
            # Whatever the commands name in the build's folder is their output, and no generated source.
            inputs.update(path for path in named if not path.startswith(f"{folder}/"))
        if recipe.depfile and (folder / recipe.depfile).is_file():
            # A file that cannot be found stays in, and so keeps the build out of the cache.
            listed = prerequisites(os.fsdecode((folder / recipe.depfile).read_bytes()))
            inputs.update(str(root / name) for name in listed)
        elif recipe.depfile and environment is not None:
            return Built(f"the build wrote no {recipe.depfile}, which `depfile` names")
        if recipe.batch:
            inputs.discard(str(folder / recipe.batch.file))
        parts = _built_parts(recipe, instances, folder, root)
        return Built(inputs=tuple(sorted(inputs)), searched=searched, parts=parts)

    def run(self, job: Job, problem: Problem, folder: Path, device: Device) -> Verdict:
        recipe, values = self._recipe(job), self._run_placeholders(job, folder, problem)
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

    def _instance(self, job: Job, batch: BatchRecipe) -> BatchMember:
        return instance_of(batch, placeholders(job, self.context.root, _SOME_FOLDER))

    def _run_placeholders(self, job: Job, folder: Path, problem: Problem) -> dict[str, Any]:
        values = placeholders(job, self.context.root, folder, problem)
        if batch := self._recipe(job).batch:
            values["instance"] = self._instance(job, batch).name
        return values

    def _check(self, job: Job) -> None:
        root = self.context.root
        for command in self._build_commands(job, _SOME_FOLDER):
            program = command[0]
            if not reuse.find_program(program, root) and not program.startswith(f"{_SOME_FOLDER}/"):
                raise InputError(f"the program {program!r} was not found")
            for word in command[:3]:  # it may follow a launcher
                if _COMPILER.fullmatch(os.path.basename(word)) and (found := reuse.find_program(word, root)):  # noqa: PTH119
                    self._compilers.add(found)
        recipe = self._recipe(job)
        for problem in job.problems:
            if recipe.batch and "instance" in placeholders(job, root, _SOME_FOLDER, problem):
                raise InputError("with `batch`, no axis, parameter or size can be called `instance`")
            values = self._run_placeholders(job, _SOME_FOLDER, problem)
            for template in recipe.run:
                fill(template, values)


def _built_parts(
    recipe: CommandRecipe, instances: Sequence[BatchMember], folder: Path, root: Path
) -> tuple[BuiltPart, ...]:
    """Each part's machine code. A batch of one is cut too, so that a repeat judges the same code."""
    if not recipe.assembly or not (folder / recipe.assembly).is_file():
        return ()
    text = (folder / recipe.assembly).read_text("utf-8", "replace")
    listing, code_by_file = Disassembly(text), {recipe.assembly: text}
    if instances:
        code_by_file = {}
        for name, code in listing.cut(instance.name for instance in instances).items():
            (folder / f"{name}.listing").write_text(code, "utf-8")
            code_by_file[f"{name}.listing"] = code
    parts = []
    for file, code in code_by_file.items():
        paths = sorted(str(root / name) for name in listing.source_files(code))
        parts.append(BuiltPart(file, tuple(path for path in paths if not path.startswith(f"{folder}/"))))
    return tuple(parts)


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
