"""The fmha engine: its Python driver compiles and runs a sweep of kernels through CK's dispatcher."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path
from typing import Any

from ck_matrix.backends.process import StepError, step
from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.instance import coordinate
from ck_matrix.ck.probing import CompilerProbe
from ck_matrix.ck.recipes.base import EngineRecipe
from ck_matrix.ck.toolchain import BuildInputs
from ck_matrix.ck.verdicts import judge_sweep
from ck_matrix.errors import InputError
from ck_matrix.files import read_json
from ck_matrix.model.targets import Job, Problem, spell

__all__ = ["FmhaRecipe"]

_COPY = "ck"
"""The folder of a build that holds its copy of the driver."""
_NOT_SOURCES = frozenset({"build", "__pycache__"})
_BUILD_TOOLS = ("cmake", "make")
"""The driver builds the dispatcher's static library with these."""
_DRIVERS_COMPILERS = ("/opt/rocm/bin/hipcc", "/usr/bin/hipcc", "hipcc")
"""The driver takes the first of these that exists, whatever compiler the run was given."""


class FmhaRecipe(EngineRecipe):
    def required_files(self, job: Job) -> list[Path]:
        coordinate(job.target.cell, "dtype")  # raises if it is no plain word
        copied = [self.checkout / folder for folder in self.engine.copied]
        return [self.engine_folder / self.engine.script, self.engine_folder / self.engine.config, *copied]

    def check_tools(self) -> None:
        for tool in _BUILD_TOOLS:
            if shutil.which(tool) is None:
                raise InputError(f"{self.engine.script} runs {tool}, which is not on PATH")

    def fingerprint(self, probe: CompilerProbe) -> list[Any]:
        # A new file may change what the driver reads, so the list of names counts too.
        parts = [*super().fingerprint(probe), list(map(str, self._sources()))]
        for name in _DRIVERS_COMPILERS:
            if hipcc := shutil.which(name):
                # Its flags are in the driver's files. Only the GPU is added, lest hipcc look for one.
                gfx_flags = [flag for flag in self.toolchain.flags if flag.startswith("--offload-arch=")]
                return [*parts, probe.identity([hipcc, *gfx_flags], [hipcc, *gfx_flags])]
        return parts

    def build(self, job: Job, folder: Path) -> Built:
        (folder / "config.json").write_text(json.dumps(self._config(job), indent=2))
        links = self._copy_driver(folder / _COPY)
        try:
            finished = step(self.engine.script, [*self._command(job, folder), "--compile-only"], folder)
        finally:
            # The folder may move to another machine, where the links would lead nowhere.
            for link in links:
                link.unlink()
        # Older drivers exit 0 when kernels fail to compile, and all do when there is none.
        counts = re.search(r"(\d+)/(\d+) kernels compiled", finished.output)
        compiled, wanted = map(int, counts.groups()) if counts else (0, 0)
        if not 0 < compiled == wanted:
            raise StepError(f"{self.engine.script} compiled {compiled} of {wanted} kernels")
        # The driver keeps no list of what it read, so all that it could have read counts.
        return BuildInputs(set(self._sources())).built(kernels=compiled)

    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        report_file = scratch / "report.json"
        finished = self.launch([*self._command(job, folder), "--no-csv", "--json", report_file], scratch)
        try:
            report = read_json(report_file)
        except InputError:
            report = None  # the driver died, and its exit status says more
        return judge_sweep(finished, report, self.engine.max_err)

    def _command(self, job: Job, folder: Path) -> list[str | Path]:
        folder = folder.absolute()
        return [
            self.python,
            self.engine.folder(folder / _COPY) / self.engine.script,
            folder / "config.json",
            *("--arch", coordinate(job.target.cell, "gfx")),
            *("--build-dir", str(folder / "kernels")),
            *map(spell, self.engine.arguments),
        ]

    def _config(self, job: Job) -> Any:
        """The checkout's config, narrowed to the cell's dtype."""
        dtype = coordinate(job.target.cell, "dtype")
        try:
            config = read_json(self.engine_folder / self.engine.config)
            config["trait_config"]["data_type"] = {"values": [dtype]}
        except (InputError, KeyError, TypeError):
            raise StepError(f"{self.engine.config} is not a JSON object with a trait_config") from None
        return config

    def _copy_driver(self, copy: Path) -> list[Path]:
        """Copy what the driver writes into, or finds through its real path. Return links to the rest."""
        for name in self.engine.copied:
            shutil.copytree(self.checkout / name, copy / name, ignore=shutil.ignore_patterns(*_NOT_SOURCES))
        for folder in copy.glob("**/"):
            folder.chmod(0o755)  # the checkout may be read-only
        links = []
        for entry in self.checkout.iterdir():
            link = copy / entry.name
            if not link.exists():
                link.symlink_to(entry)
                links.append(link)
        return links

    def _sources(self) -> list[Path]:
        sources = []
        for name in (*self.engine.copied, *self.engine.include):
            top = self.checkout / name
            for path in top.rglob("*"):
                if path.is_file() and _NOT_SOURCES.isdisjoint(path.relative_to(top).parts):
                    sources.append(path)
        return sorted(sources)
