"""The tile engine's GEMM ops: one generated header and one executable for each target."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ck_matrix.backends.process import StepError
from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.engine import Engine
from ck_matrix.ck.instance import Instance, check_header, coordinate, covering_config, layout_of
from ck_matrix.ck.recipes.base import EngineRecipe
from ck_matrix.ck.toolchain import BuildInputs
from ck_matrix.ck.verdicts import judge_benchmark
from ck_matrix.model.targets import Cell, Job, Problem, spell

__all__ = ["CONFIG", "GemmRecipe", "builder_arguments"]

CONFIG = "config.json"
# 1 is the CPU reference, the only one that every op has.
_VERIFYING = ("-verify=1", "-json_output=true")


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


class GemmRecipe(EngineRecipe):
    def required_files(self, job: Job) -> list[Path]:
        Instance.of(self.engine, job.target)  # raises if CK has no name for the target
        return [self.engine_folder / self.engine.script, self.engine_folder / self.engine.source]

    def build(self, job: Job, folder: Path) -> Built:
        instance = Instance.of(self.engine, job.target)
        inputs = BuildInputs()
        header = self._write_header(instance, job, folder, inputs)
        # A builder may misread or ignore a parameter. A pass would then vouch for a kernel that was not made.
        for switch in check_header(header, instance.params, self.engine.script):
            self._check_switch_has_effect(switch, instance, header, job)

        # As in CK's CMake, the header is both forced in and named in a macro, since sources use either.
        flags = [f"-I{self.engine_folder}", "-I.", "-include", instance.header]
        if self.engine.header_macro:
            flags.append(f'-D{self.engine.header_macro}="{instance.header}"')
        object_file = self.toolchain.compile(self.engine_folder / self.engine.source, flags, folder, inputs)
        self.toolchain.link([object_file], instance.name, folder)
        return inputs.built(ck_name=instance.name, instance_hash=instance.hash)

    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        program = folder.absolute() / Instance.of(self.engine, job.target).name
        arguments = list(map(spell, self.engine.arguments))
        sizes = {}
        for name, size in problem.sizes.items():
            flag = self.engine.sizes.get(name, name)
            sizes[flag] = size
            arguments.append(f"-{flag}={spell(size)}")
        # The last value of a flag wins, so no setting can switch verification off.
        return judge_benchmark(self.launch([program, *arguments, *_VERIFYING], scratch), sizes)

    def _write_header(self, instance: Instance, job: Job, folder: Path, inputs: BuildInputs) -> str:
        """Have the op's builder write the instance's header into `folder`, and return its text."""
        (folder / CONFIG).write_text(json.dumps(covering_config([instance], self.config_extras), indent=2))
        arguments = [
            *builder_arguments(self.engine, job.target.cell, job.needs),
            "--gen_single",
            *("--kernel_name", self.engine.kernel_prefix + instance.stem),
            *("--tile_config", instance.tile),
            *("--trait_combo", instance.trait),
        ]
        self.generate(self.engine_folder / self.engine.script, arguments, folder, inputs)
        if not (folder / instance.header).is_file():
            raise StepError(f"{self.engine.script} did not write {instance.header}")
        return (folder / instance.header).read_text(errors="replace")

    def _check_switch_has_effect(self, switch: str, instance: Instance, header: str, job: Job) -> None:
        """Generate the instance with `switch` off. If only the name differs, the builder ignores it."""
        switched_off = replace(instance, params={**instance.params, switch: False})
        with tempfile.TemporaryDirectory(prefix="ck-matrix-") as scratch:
            try:
                other_header = self._write_header(switched_off, job, Path(scratch), BuildInputs())
            except StepError:
                return  # the builder insists on the switch, so it does read it
        if other_header.replace(switched_off.trait, instance.trait) == header:
            raise StepError(f"{self.engine.script} ignores {switch}: it writes the same kernel without it")
