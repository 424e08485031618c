"""The reduce engine: one target is all the GoogleTest programs that its builder generates."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ck_matrix.backends.process import StepError, execute, step
from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.instance import coordinate
from ck_matrix.ck.recipe import Recipe
from ck_matrix.ck.verdicts import judge_gtest
from ck_matrix.model.results import STATUSES
from ck_matrix.model.targets import Job, Problem, spell

__all__ = ["ReduceRecipe"]


class ReduceRecipe(Recipe):
    def required(self, job: Job) -> list[Path]:
        coordinate(job.target.cell, "dtype")
        return [self.home / self.engine.script, self.home / self.engine.config]

    def build(self, job: Job, folder: Path) -> Built:
        programs = [name for variant in self.engine.variants for name in self._generate(job, variant, folder)]
        flags = ["-I.", *(f"-I{self.checkout / path}" for path in self.engine.include)]
        read = {self.home / self.engine.config, *self.engine.scripts(self.checkout)}
        for name in programs:
            read.update(self.toolchain.build(Path(f"{name}.cpp"), name, folder, flags))
        return Built(facts={"programs": len(programs)}, inputs=tuple(sorted(map(str, read))))

    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        verdicts = []
        for variant in self.engine.variants:
            for name in self._listed(variant, folder):
                command = [
                    str(folder.absolute() / name),
                    *map(spell, self.engine.arguments),
                    "--gtest_color=no",
                ]
                verdict = judge_gtest(execute(command, scratch))
                verdicts.append(replace(verdict, error=verdict.error and f"{name}: {verdict.error}"))
        return max(verdicts, key=lambda verdict: STATUSES.index(verdict.status))

    def _generate(self, job: Job, variant: str, folder: Path) -> list[str]:
        script, cell = self.home / self.engine.script, job.target.cell
        arguments = [
            *("--working_path", "."),
            *("--datatype", coordinate(cell, "dtype")),
            *("--variant", variant),
            *("--config_json", str(self.home / self.engine.config)),
            *(self.engine.gpu_flag, coordinate(cell, "gfx")),
        ]
        for action in ("--list_blobs", "--gen_blobs"):
            step(script.name, [self.python, script, *arguments, action], folder)
        if not (programs := self._listed(variant, folder)):
            raise StepError(f"{script.name} lists no test for {variant}")
        return programs

    def _listed(self, variant: str, folder: Path) -> list[str]:
        listing = folder / f"{self.engine.id}_{variant}_blobs_list.txt"
        return [f"test_{name}" for name in listing.read_text().split()] if listing.is_file() else []
