"""What the recipes have in common."""

from __future__ import annotations

import abc
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix.backends.process import Finished, execute, step
from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.engine import Engine
from ck_matrix.ck.probing import CompilerProbe
from ck_matrix.ck.toolchain import BuildInputs, Toolchain
from ck_matrix.model.targets import Job, Problem, Scalar

__all__ = ["SCRIPTS", "EngineRecipe", "Recipe"]

SCRIPTS = Path(__file__).parents[1] / "scripts"


@dataclass(frozen=True)
class Recipe(abc.ABC):
    """How to build and run the targets of one op on one gfx."""

    checkout: Path
    toolchain: Toolchain
    python: str
    emulator: tuple[str, ...]
    """The command that each run goes through, if any."""

    @abc.abstractmethod
    def required_files(self, job: Job) -> list[Path]:
        """The checkout's files that `job` needs. Raises `InputError` if the target means nothing to CK."""

    @abc.abstractmethod
    def build(self, job: Job, folder: Path) -> Built:
        """Build into `folder`, or raise `StepError`."""

    @abc.abstractmethod
    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        """Run what is in `folder`, writing only to `scratch`."""

    def check_tools(self) -> None:  # noqa: B027  (optional)
        """Raise `InputError` if a program is missing that only this recipe needs."""

    def fingerprint(self, probe: CompilerProbe) -> list[Any]:
        """What decides a build, apart from the job and the files that the build reports."""
        tools = self.toolchain
        # The checkout's path counts: the cache would go on watching the files of the old one.
        places = [str(self.checkout), self.python, tools.compiler]
        return [*places, tools.version, tools.flags, tools.link_flags, tools.identity]

    def launch(self, command: Sequence[str | Path], scratch: Path) -> Finished:
        """Run a program that uses the GPU."""
        return execute([*self.emulator, *command], scratch)

    def generate(self, script: Path, arguments: Sequence[str], folder: Path, inputs: BuildInputs) -> None:
        """Run a code generator of CK in `folder`, and add the checkout's files that it read to `inputs`."""
        listing = folder / "reads.json"
        step(script.name, [self.python, SCRIPTS / "list_reads.py", listing.name, script, *arguments], folder)
        names = json.loads(listing.read_bytes())
        listing.unlink()
        # The list also has Python's library and what the script wrote, which are left out.
        for path in map(Path, names):
            is_in_checkout = path.is_relative_to(self.checkout) and not path.is_relative_to(folder.resolve())
            if is_in_checkout and path.is_file():
                inputs.files.add(path)


@dataclass(frozen=True)
class EngineRecipe(Recipe):
    """A recipe for an op of the tile engine."""

    engine: Engine
    config_extras: Mapping[str, Scalar]
    """The top-level values of the plan's `--config` file."""

    @property
    def engine_folder(self) -> Path:
        return self.engine.folder(self.checkout)

    def fingerprint(self, probe: CompilerProbe) -> list[Any]:
        return [*super().fingerprint(probe), self.config_extras]
