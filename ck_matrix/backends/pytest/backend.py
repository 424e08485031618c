"""Runs a suite's cases in a few long pytest sessions."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.metadata
import importlib.util
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ck_matrix.backends.devices import HOST
from ck_matrix.backends.process import Finished
from ck_matrix.backends.protocol import Device, Ended, Listing, Started, Verdict
from ck_matrix.backends.pytest.order import ORDER_VARIABLE, Collected, Order
from ck_matrix.backends.suite import SuiteBackend, case_of, words_at
from ck_matrix.errors import InputError
from ck_matrix.files import Folder, walk_files
from ck_matrix.model.cases import Case
from ck_matrix.model.targets import Job
from ck_matrix.resolve.sources import Imports

__all__ = ["PytestBackend"]

_POLL_SECONDS = 0.25
_LIBRARIES = ("pytest", "torch", "triton", "jax", "cupy")
_TAIL_BYTES = 8192


class PytestBackend(SuiteBackend):
    """pytest runs in the root, under the Python that runs ck-matrix."""

    settings_keys = ("paths", "arguments")

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        _require_pytest()
        return super().prepare(jobs)

    def tool_versions(self) -> Mapping[str, str]:
        versions = {"Python": sys.version.split()[0]}
        for name in _LIBRARIES:
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                versions[name] = importlib.metadata.version(name)
        return versions

    def has_build(self, job: Job) -> bool:
        return False

    def further_sources(self, jobs: Sequence[Job]) -> Iterable[str]:
        """The whole suite: a worker must see new files to find that the list is stale."""
        root, names = self.context.root, {case.file for case in self.context.cases}
        for path in words_at(jobs[0].settings, "paths") if jobs else ():
            names.update(file.relative_to(root).as_posix() for file in walk_files(root / path))
        files = Folder(root)
        return Imports(files).closure(tuple(sorted(filter(files.has, names))))

    def list_cases(self, settings: Mapping[str, Any]) -> Listing:
        _require_pytest()
        self.check_settings(settings)
        with tempfile.TemporaryFile() as log:
            arguments = [*words_at(settings, "paths"), *words_at(settings, "arguments")]
            collected, *_, ending = self._pytest(arguments, [], needs_gpu=False, log=log.fileno())
            if not isinstance(collected, Collected):
                log.seek(0)
                raise InputError(
                    f"pytest ended with {Finished(ending.code, log.read().decode(errors='replace'))}"
                )
        return _listing(collected)

    def run_cases(self, jobs: Sequence[Job], folder: Path, device: Device) -> Iterator[Started | Ended | str]:
        left = dict.fromkeys(range(len(jobs)))
        # The first session collects the whole suite, to hold it against the saved list. One that replaces it
        # after a crash needs only the files that are left.
        paths = words_at(jobs[0].settings, "paths")
        is_whole = True
        while left:
            places, before = list(left), len(left)
            cases = [case_of(jobs[place]) for place in places]
            current: int | None = None
            has_failure = False
            arguments = [*paths, *words_at(jobs[0].settings, "arguments")]
            for message in self._pytest(arguments, cases, device.name != HOST.name, log=1):
                if isinstance(message, Collected):
                    has_failure = any(verdict.status != "skipped" for verdict in message.unread.values())
                    if is_whole:
                        yield from self.objections_to(_listing(message))
                    for place, verdict in _beyond_reach(message, cases):
                        del left[places[place]]
                        yield Ended(places[place], 0, verdict)
                    if message.why_no_gpu:
                        return
                elif isinstance(message, Started):
                    current = places[message.job]
                    yield Started(current)
                elif isinstance(message, Ended):
                    verdict, current = message.verdict, None
                    has_failure |= verdict.status not in ("passed", "skipped") or not verdict.spares_worker
                    del left[places[message.job]]
                    # The session was a process of its own and is gone, so this worker is sound.
                    yield Ended(places[message.job], 0, dataclasses.replace(verdict, spares_worker=True))
                else:
                    ending = message
            error = f"pytest ended with {ending}"
            death = Verdict("crashed", error, signal=ending.signal, spares_worker=True, log=ending.output)
            # With no case under way and none finished, the session cannot start, and will not next time
            # either.
            for place in [current] if current is not None else list(left) if len(left) == before else []:
                del left[place]
                yield Ended(place, 0, death)
                has_failure = True
            if ending.code not in (0, 5) and not has_failure:  # 5 is for a session with nothing to run
                yield f"Outside any test, {error}"
            paths, is_whole = sorted({case_of(jobs[place]).file for place in left}), False

    def _pytest(
        self, arguments: Sequence[str], cases: Sequence[Case], needs_gpu: bool, log: int
    ) -> Iterator[Any]:
        """The messages of one session, and last how it `Finished`."""
        ours, theirs = multiprocessing.Pipe(duplex=False)
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "ck_matrix.backends.pytest.session",
            "-q",
            *arguments,
        ]
        with ours, tempfile.NamedTemporaryFile() as order:
            pickle.dump(Order(self.context.root, cases, theirs.fileno(), needs_gpu), order)
            order.flush()
            # Without its bytecode, pytest would rewrite every test file again in each session.
            environment = {**os.environ, ORDER_VARIABLE: order.name}
            if not self.keeps_no_bytecode:
                environment.pop("PYTHONDONTWRITEBYTECODE", None)
            with theirs:
                process = subprocess.Popen(
                    command,
                    cwd=self.context.root,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                )
            try:
                # A test's child may hold the pipe open, so its end is not the only sign that pytest is gone.
                with contextlib.suppress(EOFError, OSError):
                    while (has_message := ours.poll(_POLL_SECONDS)) or process.poll() is None or ours.poll():
                        if has_message:
                            yield ours.recv()
                code = process.wait()
            finally:
                process.kill()
                process.wait()
        size = os.fstat(log).st_size
        yield Finished(code, os.pread(log, _TAIL_BYTES, max(0, size - _TAIL_BYTES)).decode(errors="replace"))


def _listing(collected: Collected) -> Listing:
    errors = {
        path: verdict.error for path, verdict in collected.unread.items() if verdict.status != "skipped"
    }
    return Listing(collected.cases, errors, tuple(collected.unread))


def _beyond_reach(collected: Collected, cases: Sequence[Case]) -> Iterator[tuple[int, Verdict]]:
    """The cases that this session cannot run, each with why."""
    found = {case.key for case in collected.cases}
    no_gpu = f"{collected.why_no_gpu}; `--set device=host` runs on the CPU"
    for place, case in enumerate(cases):
        if collected.why_no_gpu:
            yield place, Verdict("crashed", no_gpu, spares_worker=True)
        elif case.key not in found:
            verdicts = (verdict for path, verdict in collected.unread.items() if case.lies_in(path))
            yield place, next(verdicts, Verdict("skipped", "The suite no longer has this case."))


def _require_pytest() -> None:
    if not importlib.util.find_spec("pytest"):
        raise InputError(
            f"{sys.executable} has no pytest; install ck-matrix where the suite's own packages are"
        )
