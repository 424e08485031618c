"""The fmha engine: its own Python driver compiles and runs a sweep of kernels through CK's dispatcher."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path
from typing import Any

from ck_matrix.backends.process import StepError, execute, step
from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.instance import coordinate
from ck_matrix.ck.recipe import Recipe
from ck_matrix.ck.verdicts import judge_sweep
from ck_matrix.errors import InputError
from ck_matrix.files import read_json
from ck_matrix.model.targets import Job, Problem, spell

__all__ = ["FmhaRecipe"]

_TREE = "ck"
_NOT_SOURCES = frozenset({"build", "__pycache__"})


class FmhaRecipe(Recipe):
    def required(self, job: Job) -> list[Path]:
        coordinate(job.target.cell, "dtype")
        copied = [self.checkout / path for path in self.engine.copied]
        return [self.home / self.engine.script, self.home / self.engine.config, *copied]

    def build(self, job: Job, folder: Path) -> Built:
        (folder / "config.json").write_text(json.dumps(self._config(job), indent=2))
        links = self._mirror(folder / _TREE)
        try:
            finished = step(self.engine.script, [*self._command(job, folder), "--compile-only"], folder)
        finally:
            for link in links:
                link.unlink()
        # Older drivers exit 0 when kernels fail to compile, and all do when there is none.
        counts = re.search(r"(\d+)/(\d+) kernels compiled", finished.output)
        built, wanted = map(int, counts.groups()) if counts else (0, 0)
        if not 0 < built == wanted:
            raise StepError(f"{self.engine.script} compiled {built} of {wanted} kernels")
        # The driver keeps no list of what it read, so all that it could have read counts.
        read = [file for path in (*self.engine.copied, *self.engine.include) for file in self._sources(path)]
        return Built(facts={"kernels": built}, inputs=tuple(map(str, read)))

    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        path = scratch / "report.json"
        finished = execute([*self._command(job, folder), "--no-csv", "--json", path], scratch)
        try:
            report = read_json(path)
        except InputError:
            report = None
        return judge_sweep(finished, report)

    def _command(self, job: Job, folder: Path) -> list[str | Path]:
        folder = folder.absolute()
        return [
            self.python,
            self.engine.folder(folder / _TREE) / self.engine.script,
            folder / "config.json",
            *("--arch", coordinate(job.target.cell, "gfx")),
            *("--build-dir", str(folder / "kernels")),
            *map(spell, self.engine.arguments),
        ]

    def _config(self, job: Job) -> Any:
        """The checkout's config, narrowed to the cell's dtype."""
        dtype = coordinate(job.target.cell, "dtype")
        try:
            config = read_json(self.home / self.engine.config)
            config["trait_config"]["data_type"] = {"values": [dtype]}
        except (InputError, KeyError, TypeError):
            raise StepError(f"{self.engine.config} is not a JSON object with a trait_config") from None
        return config

    def _mirror(self, tree: Path) -> list[Path]:
        """Copy what the driver writes into, or finds through its own real path; link to the rest."""
        for path in self.engine.copied:
            shutil.copytree(self.checkout / path, tree / path, ignore=shutil.ignore_patterns(*_NOT_SOURCES))
        for folder in tree.glob("**/"):
            folder.chmod(0o755)  # the checkout may be read-only
        links = [tree / entry.name for entry in self.checkout.iterdir() if not (tree / entry.name).exists()]
        for link in links:
            link.symlink_to(self.checkout / link.name)
        return links

    def _sources(self, path: str) -> list[Path]:
        top = self.checkout / path
        files = (file for file in top.rglob("*") if _NOT_SOURCES.isdisjoint(file.relative_to(top).parts))
        return sorted(file for file in files if file.is_file())
