"""The reduce engine: one target is all the GoogleTest programs that its builder generates."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ck_matrix.backends.process import StepError
from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.instance import coordinate
from ck_matrix.ck.recipes.base import EngineRecipe
from ck_matrix.ck.toolchain import BuildInputs
from ck_matrix.ck.verdicts import judge_gtest
from ck_matrix.model.results import STATUSES
from ck_matrix.model.targets import Job, Problem, spell

__all__ = ["ReduceRecipe"]


class ReduceRecipe(EngineRecipe):
    def required_files(self, job: Job) -> list[Path]:
        coordinate(job.target.cell, "dtype")  # raises if it is no plain word
        return [self.engine_folder / self.engine.script, self.engine_folder / self.engine.config]

    def build(self, job: Job, folder: Path) -> Built:
        inputs = BuildInputs()
        programs = []
        for variant in self.engine.variants:
            programs += self._write_sources(job, variant, folder, inputs)

        flags = ["-I."]
        for include_folder in self.engine.include:
            flags.append(f"-I{self.checkout / include_folder}")
        for program in programs:
            object_file = self.toolchain.compile(Path(f"{program}.cpp"), flags, folder, inputs)
            self.toolchain.link([object_file], program, folder)
        return inputs.built(programs=len(programs))

    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        """Run every program, and return the worst verdict."""
        # The flag wins over GTEST_FILTER in the environment, which would leave tests out.
        arguments = ["--gtest_filter=*", *map(spell, self.engine.arguments), "--gtest_color=no"]
        verdicts = []
        for variant in self.engine.variants:
            for program in self._programs(variant, folder):
                verdict = judge_gtest(self.launch([folder.absolute() / program, *arguments], scratch))
                verdicts.append(replace(verdict, error=verdict.error and f"{program}: {verdict.error}"))
        return max(verdicts, key=lambda verdict: STATUSES.index(verdict.status))

    def _write_sources(self, job: Job, variant: str, folder: Path, inputs: BuildInputs) -> list[str]:
        """Have the builder write the tests of `variant`, and return their names."""
        cell = job.target.cell
        arguments = [
            *("--working_path", "."),
            *("--datatype", coordinate(cell, "dtype")),
            *("--variant", variant),
            *("--config_json", str(self.engine_folder / self.engine.config)),
            *(self.engine.gpu_flag, coordinate(cell, "gfx")),
        ]
        for action in ("--list_blobs", "--gen_blobs"):
            self.generate(self.engine_folder / self.engine.script, [*arguments, action], folder, inputs)
        programs = self._programs(variant, folder)
        if not programs:
            raise StepError(f"{self.engine.script} lists no test for {variant}")
        return programs

    def _programs(self, variant: str, folder: Path) -> list[str]:
        listing = folder / f"{self.engine.id}_{variant}_blobs_list.txt"
        return [f"test_{name}" for name in listing.read_text().split()] if listing.is_file() else []
