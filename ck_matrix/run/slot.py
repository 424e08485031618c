"""A warm worker process, seen from the run. It can be killed with all that it started.

Workers are plain new interpreters. A fork would inherit the run's imports, when a device's variables must be
set before any, and multiprocessing's `spawn` would run the caller's script again.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ck_matrix.backends.protocol import Backend
from ck_matrix.run.worker import Reply, take_log

__all__ = ["Slot", "StoppedError"]

_START_SECONDS, _START_ATTEMPTS = 300, 3
_GRACE_SECONDS = 1
_POLL_SECONDS = 0.25
_PROGRAM = (
    "import sys; channel, lifeline, *sys.path[:] = sys.argv[1:]; "
    "from ck_matrix.run.worker import serve; serve(int(channel), int(lifeline))"
)


class StoppedError(Exception):
    """The run is ending, so this target gets no result."""


class Slot:
    """Holds one worker at a time. One thread calls it at a time; any thread may stop it."""

    def __init__(self, backend: Backend, environment: Mapping[str, str], scratch: Path) -> None:
        self._backend, self._environment = backend, environment
        # Appending lets the worker, its children and this process share the file, and any of them empty it.
        descriptor, name = tempfile.mkstemp(prefix="log-", dir=scratch)
        os.close(descriptor)
        self._log = os.open(name, os.O_RDWR | os.O_APPEND)
        self._lifeline = os.pipe()
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None
        self._poll = select.poll()
        self._lock = threading.Lock()
        self._is_stopped = False

    def call(self, timeout: float, method: str, *arguments: Any) -> Reply:
        self.send(method, *arguments)
        reply: Reply = self.receive(timeout)
        return reply

    def start(self) -> None:
        """Have a worker ready, so that the time that this takes counts against no target."""
        for _ in range(_START_ATTEMPTS):
            if self._process and self._process.poll() is None:
                return
            self.replace_worker()
            self._spawn()
            self._send(self._backend)
            self.receive(_START_SECONDS)
        if not self._process:
            raise ChildProcessError("no worker process could be started")

    def send(self, method: str, *arguments: Any) -> None:
        """Begin a call of the driver. Its events follow, and last a `Reply`."""
        self.start()
        self._send((method, arguments))

    def receive(self, timeout: float) -> Any:
        """The next message. If the worker dies or takes too long, it is replaced, and a `Reply` says why."""
        process, connection = self._process, self._connection
        assert process and connection  # noqa: PT018
        deadline = time.monotonic() + timeout
        # A child of the worker may keep the connection open, so its end is not the only sign of a death.
        with contextlib.suppress(EOFError, OSError):
            while not self._poll.poll(1000 * max(0, min(deadline - time.monotonic(), _POLL_SECONDS))):
                if process.poll() is not None:
                    raise EOFError
                if time.monotonic() >= deadline:
                    return self._lost(f"no result within {timeout:g} s", timed_out=True)
            return connection.recv()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        if (code := process.returncode or 0) < 0:
            name = next((known.name for known in signal.Signals if known == -code), "SIGNAL")
            return self._lost(f"the worker died: {name}({code})", number=-code)
        return self._lost(f"the worker died: EXIT({code})")

    def replace_worker(self) -> None:
        """Kill the worker and its descendants. The next call starts a new one."""
        self._kill()
        if self._connection:
            self._poll.unregister(self._connection.fileno())
            self._connection.close()
        self._process = self._connection = None

    def stop(self) -> None:
        """Kill the worker for good. A call under way raises `StoppedError`."""
        with self._lock:
            self._is_stopped = True
        self._kill()

    def close(self) -> None:
        """For when no call is under way any more."""
        self.stop()
        self.replace_worker()
        for descriptor in (self._log, *self._lifeline):
            os.close(descriptor)

    def _spawn(self) -> None:
        with self._lock:
            if self._is_stopped:
                raise StoppedError
            self._connection, theirs = multiprocessing.Pipe()
            self._poll.register(self._connection.fileno(), select.POLLIN)
            descriptors = theirs.fileno(), self._lifeline[0]
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, *map(str, descriptors), *sys.path],
                    env={**os.environ, **self._environment},
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=descriptors,
                    start_new_session=True,  # its own group, which the terminal's Ctrl-C does not reach
                )

    def _send(self, message: object) -> None:
        assert self._connection
        with contextlib.suppress(ConnectionError):  # the worker is dead, as `receive` will find
            self._connection.send(message)

    def _lost(self, error: str, *, timed_out: bool = False, number: int | None = None) -> Reply:
        self.replace_worker()
        if self._is_stopped:
            raise StoppedError
        return Reply(None, error, take_log(self._log), timed_out, number)

    def _kill(self) -> None:
        if (process := self._process) is None:
            return
        # A moment's warning lets compilers remove their temporary files.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
