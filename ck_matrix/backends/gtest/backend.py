"""Runs the cases of GoogleTest programs, many in each process. A program is built once for all of them."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import os
import re
import select
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ck_matrix.backends.command.recipe import fill, read_commands
from ck_matrix.backends.devices import DEVICE_FAULT
from ck_matrix.backends.gtest.listing import read_listing
from ck_matrix.backends.gtest.output import GtestOutput
from ck_matrix.backends.process import Finished, StepError, execute, step
from ck_matrix.backends.protocol import Built, Device, Ended, Listing, Started, Unit, Verdict
from ck_matrix.backends.suite import SuiteBackend, case_of, words_at
from ck_matrix.errors import InputError
from ck_matrix.files import file_digest
from ck_matrix.model.cases import Case
from ck_matrix.model.targets import Job

__all__ = ["GtestBackend"]

_POLL_SECONDS = 0.25
_LONGEST_LINE = 1 << 16
_LIST_SECONDS = 300
_OVERRIDES = ("--gtest_color=no", "--gtest_brief=0", "--gtest_repeat=1", "--gtest_fail_fast=0")
"""They come last, so that no setting and no variable can hide a case's verdict or cut the session short."""
_SHARDING = ("GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_FILTER", "GTEST_OUTPUT", "GTEST_FLAGFILE")


class GtestBackend(SuiteBackend):
    """Programs and build commands start in the root. A program's path may begin with `{out}`."""

    settings_keys = ("programs", "arguments", "build", "check_age")

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        devices = super().prepare(jobs)
        self._digests: dict[str, str] = {}
        for job in {(job.target.cell.op, case_of(job).file): job for job in jobs}.values():
            if not read_commands(job.settings, "build") and (name := case_of(job).file) not in self._digests:
                self._check_prebuilt(name, job)
                self._digests[name] = file_digest(self.context.root / name)[:12]
        return devices

    def tool_versions(self) -> Mapping[str, str]:
        """A program that was built elsewhere is the code under test, whatever the commit says."""
        return self._digests

    def has_build(self, job: Job) -> bool:
        return bool(read_commands(job.settings, "build"))

    def further_sources(self, jobs: Sequence[Job]) -> Iterable[str]:
        programs = {case.file for case in self.context.cases if not case.file.startswith(("../", "/"))}
        return [name for name in programs if (self.context.root / name).is_file()]

    def units(self, jobs: Sequence[Job], builders: int, machines: int) -> Iterable[Unit]:
        by_program: dict[str, list[Job]] = {}
        for job in jobs:
            by_program.setdefault(case_of(job).file, []).append(job)
        units: list[Unit] = []
        for group in by_program.values():
            units += super().units(group, builders, machines)
        return units

    def build_unit(self, unit: Unit, folder: Path) -> Built:
        job = unit.parts[0][0]
        try:
            self._build(job.settings, case_of(job).file, folder)
        except StepError as error:
            return Built(str(error), signal=error.signal)
        return Built()

    def list_cases(self, settings: Mapping[str, Any]) -> Listing:
        self.check_settings(settings)
        cases: list[Case] = []
        sources: set[str] = set()
        with tempfile.TemporaryDirectory(prefix="ck-matrix-") as scratch:
            for program in words_at(settings, "programs"):
                try:
                    self._build(settings, program, Path(scratch), log=False)
                    found, files = self._list(settings, program, Path(scratch))
                except StepError as error:
                    raise InputError(f"{program}: {error}") from None
                cases += found
                sources |= {os.path.relpath(self.context.root / file, self.context.root) for file in files}
        inside = [
            name
            for name in sorted(sources)
            if not name.startswith("..") and (self.context.root / name).is_file()
        ]
        return Listing(cases, sources=tuple(inside))

    def run_cases(self, jobs: Sequence[Job], folder: Path, device: Device) -> Iterator[Started | Ended | str]:
        settings, program = jobs[0].settings, case_of(jobs[0]).file
        try:
            found, _ = self._list(settings, program, folder)
        except StepError as error:
            yield from (
                Ended(place, 0, Verdict("crashed", str(error), spares_worker=True))
                for place in range(len(jobs))
            )
            return
        others = tuple({case.file for case in self.context.cases} - {program})
        yield from self.objections_to(Listing(found, unread=others))
        if missing := set(words_at(settings, "programs")) - {case.file for case in self.context.cases}:
            yield f"The saved list has no case of {min(missing)}. Run `ck-matrix collect`."

        # Names are taken from the program as it is now, since they shift when a list of values is edited.
        names = {case.key: case.labels[0] for case in found}
        left = {}
        for place, job in enumerate(jobs):
            if (name := names.get(case_of(job).key)) is None:
                yield Ended(place, 0, Verdict("skipped", "The program no longer has this case."))
            elif re.search("(^|[./])DISABLED_", name):
                yield Ended(place, 0, Verdict("skipped", "It is disabled."))
            else:
                left[name] = place
        while left:
            yield from self._process(settings, program, folder, left)

    def _process(
        self, settings: Mapping[str, Any], program: str, folder: Path, left: dict[str, int]
    ) -> Iterator[Started | Ended | str]:
        """Run the program once, and take each case that ends out of `left`. At least one does."""
        output, before, has_failure = GtestOutput(), len(left), False
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8"
        ) as flags:  # the filter may be too long an argument
            print(f"--gtest_filter={':'.join(left)}", file=flags, flush=True)
            command = [
                *self._command(settings, program, folder),
                f"--gtest_flagfile={flags.name}",
                *_OVERRIDES,
            ]
            with _started(command, self.context.root) as process:
                for line in _lines(process):
                    if (progress := output.feed(line)) is None or progress.name not in left:
                        continue
                    if (verdict := progress.verdict) is None:
                        yield Started(left[progress.name])
                        continue
                    has_failure |= verdict.status not in ("passed", "skipped")
                    is_tainted = verdict.status in ("wrong", "crashed") and DEVICE_FAULT.search(
                        verdict.log or ""
                    )
                    yield Ended(
                        left.pop(progress.name),
                        0,
                        dataclasses.replace(verdict, status="crashed") if is_tainted else verdict,
                    )
                    if is_tainted:
                        return  # later cases would fail in this process through no fault of their own
                ending = Finished(process.wait(), output.log)
        death = Verdict("crashed", str(ending), signal=ending.signal, spares_worker=True, log=ending.output)
        if output.current in left:
            yield Ended(left.pop(output.current), 0, death)
        elif len(left) == before:  # GoogleTest exits 0 when a filter matches nothing
            verdict = (
                death
                if ending.code
                else dataclasses.replace(death, error="the program did not run this case")
            )
            while left:
                yield Ended(left.popitem()[1], 0, verdict)
        elif ending.code and not (has_failure and ending.code == 1):
            yield f"Outside any test, {program} ended with {ending}"

    def _build(self, settings: Mapping[str, Any], program: str, folder: Path, log: bool = True) -> None:
        values = {"root": self.context.root, "out": folder, "name": program.rpartition("/")[2]}
        values["program"] = self._path(program, folder)
        commands = [fill(command, values) for command in read_commands(settings, "build")]
        # Two builds in one tree, as two calls of `cmake --build` are, would trip over each other.
        with contextlib.nullcontext() if program.startswith("{out}") else _locked(self.context.root):
            for command in commands:
                step(command[0].rpartition("/")[2], command, self.context.root, log=log)

    def _list(self, settings: Mapping[str, Any], program: str, folder: Path) -> tuple[list[Case], set[str]]:
        with tempfile.TemporaryDirectory(prefix="ck-matrix-") as scratch:
            report = Path(scratch, "cases.json")
            command = [
                *self._command(settings, program, folder),
                "--gtest_list_tests",
                f"--gtest_output=json:{report}",
            ]
            finished = execute(
                command, self.context.root, log=False, timeout=_LIST_SECONDS, environment=_environment()
            )
            if finished.code:
                raise StepError(f"--gtest_list_tests ended with {finished}")
            try:
                return read_listing(program, report.read_text("utf-8", "replace"))
            except (OSError, msgspec.DecodeError):
                raise StepError(
                    "it wrote no list of tests; is it a program of GoogleTest 1.10 or later?"
                ) from None

    def _command(self, settings: Mapping[str, Any], program: str, folder: Path) -> list[str]:
        return [str(self._path(program, folder)), *words_at(settings, "arguments")]

    def _path(self, program: str, folder: Path) -> Path:
        return self.context.root / program.replace("{out}", str(folder))

    def _check_prebuilt(self, program: str, job: Job) -> None:
        """With no `build`, an old program would pass for new code."""
        root = self.context.root
        if not os.access(root / program, os.X_OK):
            raise InputError(
                f"the program {program} was not found; build it, or give the back end a `build` command"
            )
        built = (root / program).stat().st_mtime
        for name in job.sources if job.settings.get("check_age", True) else ():
            if (root / name).stat().st_mtime > built:
                raise InputError(
                    f"{name} is newer than {program}; build it, or give the back end a `build` command"
                )


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _SHARDING}


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _started(command: Sequence[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    streams: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    with subprocess.Popen(command, cwd=folder, env=_environment(), bufsize=0, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def _lines(process: subprocess.Popen[bytes]) -> Iterator[str]:
    """Until the program has ended and said no more. A child of it may keep the pipe open."""
    assert process.stdout
    unfinished = b""
    while True:
        has_ended = process.poll() is not None
        if select.select([process.stdout], [], [], 0 if has_ended else _POLL_SECONDS)[0]:
            if not (chunk := process.stdout.read(1 << 16)):
                break
            *lines, unfinished = (unfinished[-_LONGEST_LINE:] + chunk).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)
        elif has_ended:
            break
    yield unfinished.decode(errors="replace")
