"""The GEMM ops: one generated header and one executable for each target."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ck_matrix.backends.process import StepError, execute, step
from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.engine import Engine
from ck_matrix.ck.instance import Instance, coordinate, covering_config, layout_of
from ck_matrix.ck.recipe import Recipe
from ck_matrix.ck.verdicts import judge_benchmark
from ck_matrix.model.targets import Cell, Job, Problem, spell

__all__ = ["CONFIG", "GemmRecipe", "builder_arguments"]

CONFIG = "config.json"
# 1 is the CPU reference, the only one that every op has.
_ALWAYS = ("-verify=1", "-json_output=true")


def builder_arguments(engine: Engine, cell: Cell, needs: Mapping[str, str]) -> list[str]:
    """What every call of an instance builder starts with. It works in the current folder, on `CONFIG`."""
    return [
        *("--working_path", "."),
        *("--datatype", coordinate(cell, "dtype")),
        *("--layout", layout_of(engine, cell)),
        *(engine.gpu_flag, coordinate(cell, "gfx")),
        *("--config_json", CONFIG),
        *engine.builder_flags(needs),
    ]


class GemmRecipe(Recipe):
    def required(self, job: Job) -> list[Path]:
        Instance.of(self.engine, job.target)
        return [self.home / self.engine.script, self.home / self.engine.source]

    def build(self, job: Job, folder: Path) -> Built:
        instance = Instance.of(self.engine, job.target)
        self._generate(instance, job, folder)
        flags = [f"-I{self.home}", "-I.", "-include", instance.header]
        if self.engine.header_macro:
            flags.append(f'-D{self.engine.header_macro}="{instance.header}"')
        read = self.toolchain.build(self.home / self.engine.source, instance.name, folder, flags)
        return Built(
            facts={"ck_name": instance.name, "instance_hash": instance.hash},
            inputs=tuple(map(str, [*read, *self.engine.scripts(self.checkout)])),
        )

    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        sizes = {self.engine.sizes.get(name, name): size for name, size in problem.sizes.items()}
        arguments = [*map(spell, self.engine.arguments), *(f"-{key}={spell(sizes[key])}" for key in sizes)]
        program = folder.absolute() / Instance.of(self.engine, job.target).name
        # The last value of a flag wins, so no setting can switch verification off.
        return judge_benchmark(execute([program, *arguments, *_ALWAYS], scratch), sizes)

    def _generate(self, instance: Instance, job: Job, folder: Path) -> None:
        (folder / CONFIG).write_text(json.dumps(covering_config([instance], self.extras), indent=2))
        arguments = [
            *builder_arguments(self.engine, job.target.cell, job.needs),
            "--gen_single",
            *("--kernel_name", self.engine.kernel_prefix + instance.stem),
            *("--tile_config", instance.tile),
            *("--trait_combo", instance.trait),
        ]
        script = self.home / self.engine.script
        step(script.name, [self.python, script, *arguments], folder)
        if not (folder / instance.header).is_file():
            raise StepError(f"{script.name} did not write {instance.header}")
        # Some builders read the `True` of a name as false. A pass would then vouch for another kernel.
        header = (folder / instance.header).read_text(errors="replace")
        for axis, written in re.findall(r"\bbool kPad([MNK])\s*=\s*(true|false);", header):
            wanted = spell(instance.params.get(f"pad_{axis.lower()}", written))
            if written != wanted:
                raise StepError(f"{script.name} wrote kPad{axis} = {written}, but the target has {wanted}")
