"""A warm worker process that can be killed with all that it started."""

from __future__ import annotations

import concurrent.futures
import contextlib
import os
import re
import signal
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import loky
import psutil
from loky.backend import resource_tracker as loky_tracker
from loky.process_executor import ShutdownExecutorError

from ck_matrix.backends.protocol import Backend
from ck_matrix.run import worker
from ck_matrix.run.stopping import STOP_SIGNALS

__all__ = ["Answer", "Slot", "StoppedError"]

_LOG_HEAD, _LOG_TAIL = 6 << 10, 10 << 10
_START_SECONDS, _START_ATTEMPTS = 300, 3
_GRACE_SECONDS = 1
# Otherwise loky restarts a worker that has grown by 300 MB, as one does on importing PyTorch.
_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


class StoppedError(Exception):
    """The run is ending, so this target gets no result."""


@dataclass(frozen=True, slots=True)
class Answer:
    value: Any
    """None where the call raised, crashed or timed out."""
    error: str
    timed_out: bool
    log: str
    seconds: float


class Slot:
    """One thread calls it at a time; any thread may close it."""

    def __init__(self, backend: Backend, environment: Mapping[str, str], scratch: Path) -> None:
        self._backend, self._environment = backend, {**_ENVIRONMENT, **environment}
        self._folder = Path(tempfile.mkdtemp(prefix="worker-", dir=scratch))
        self._log = self._folder / "log"
        self._log.touch()
        os.mkfifo(self._folder / "lifeline")
        self._lifeline: int | None = os.open(self._folder / "lifeline", os.O_RDWR)
        self._executor: Any = None
        self._lock = threading.Lock()

    def call(self, timeout: float, method: str, *arguments: Any) -> Answer:
        """The time that the worker takes to start does not count."""
        started = time.monotonic()
        value, error, timed_out = None, "", False
        try:
            if self._executor is None:
                self._start_worker()
                started = time.monotonic()
            value, error = self._submit(worker.call, method, *arguments).result(
                min(timeout, threading.TIMEOUT_MAX)
            )
        except concurrent.futures.TimeoutError:
            error, timed_out = f"no result within {timeout:g} s", True
            self.replace_worker()
        except (loky.BrokenProcessPool, ShutdownExecutorError) as broken:
            code = re.search(r"exit codes of the workers are \{(.*?)\}", str(broken))
            error = f"the worker died: {code[1] if code else broken}"
            self.replace_worker()
        if self._lifeline is None:
            raise StoppedError
        return Answer(value, error, timed_out, self._take_log(), time.monotonic() - started)

    def replace_worker(self) -> None:
        """Kill the worker and its descendants. The next call starts a new one."""
        with self._lock:
            executor, self._executor = self._executor, None
            if executor is None:
                return
            # A moment's warning lets compilers remove their temporary files.
            deadline = time.monotonic() + _GRACE_SECONDS
            leaders = self._signal_groups(signal.SIGTERM)
            while any(map(_is_running, leaders)) and time.monotonic() < deadline:
                time.sleep(0.005)
            self._kill_groups()
            executor.shutdown(wait=True, kill_workers=True)
            self._kill_groups()  # of a worker that was only just starting

    def close(self) -> None:
        with self._lock:
            lifeline, self._lifeline = self._lifeline, None
        self.replace_worker()
        if lifeline is not None:
            os.close(lifeline)

    def _start_worker(self) -> None:
        """A worker that does not come up is no verdict on a target."""
        for _ in range(_START_ATTEMPTS):
            try:
                # Until it has its own session it shares the terminal's Ctrl-C, so it starts deaf to that.
                # The trackers go first, because starting them unblocks signals.
                resource_tracker.ensure_running()
                loky_tracker.ensure_running()
                before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
                try:
                    ready = self._submit(os.getpid)
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, before)
                ready.result(_START_SECONDS)
            except (concurrent.futures.TimeoutError, loky.BrokenProcessPool, ShutdownExecutorError):
                self.replace_worker()
            else:
                return
        raise ChildProcessError("no worker process could be started")

    def _submit(self, function: Any, *arguments: Any) -> concurrent.futures.Future[Any]:
        with self._lock:
            if self._lifeline is None:
                raise StoppedError
            if self._executor is None:
                self._executor = loky.ProcessPoolExecutor(
                    1, initializer=worker.start, initargs=(self._backend, self._folder), env=self._environment
                )
            future: concurrent.futures.Future[Any] = self._executor.submit(function, *arguments)
            return future

    def _signal_groups(self, number: int) -> list[int]:
        groups = []
        with contextlib.suppress(FileNotFoundError):
            groups = list(map(int, (self._folder / "groups").read_text().split()))
        for group in groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, number)
        return groups

    def _kill_groups(self) -> None:
        self._signal_groups(signal.SIGKILL)
        (self._folder / "groups").unlink(missing_ok=True)

    def _take_log(self) -> str:
        """The start and the end of what the worker wrote."""
        if not (size := self._log.stat().st_size):
            return ""
        with self._log.open("r+b") as file:
            text = file.read(_LOG_HEAD)
            if size > _LOG_HEAD + _LOG_TAIL:
                text += f"\n[{size - _LOG_HEAD - _LOG_TAIL:,} bytes left out]\n".encode()
                file.seek(size - _LOG_TAIL)
            text += file.read(_LOG_TAIL)
            file.truncate(0)
        return text.decode(errors="replace")


def _is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
