"""What happens inside a worker process, which calls a driver's methods and reports on them."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ck_matrix.backends.protocol import Backend, Device, Ended, Started
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Job

__all__ = ["Reply", "serve", "take_log"]

_LOG_HEAD, _LOG_TAIL = 6 << 10, 10 << 10


@dataclass(frozen=True, slots=True)
class Reply:
    """The last message of a call."""

    value: Any = None
    error: str = ""
    """What the call raised, or why the worker gave no reply."""
    log: str = ""
    timed_out: bool = False
    signal: int | None = None
    """The signal that killed the worker."""
    is_input_error: bool = False


def serve(channel: int, lifeline: int) -> None:
    """Answer calls until the run hangs up. This process leads a group, which dies with the run."""
    # Only the run holds the other end of the lifeline, so the guard's read ends when the run does, even by
    # `kill -9`. A process of its own does this even while a kernel hangs with the interpreter's lock held.
    guard = subprocess.Popen(["/bin/sh", "-c", "trap '' TERM; read _; kill -9 0"], stdin=lifeline)
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # for the commands, which must not litter the sources
    os.set_inheritable(channel, False)
    with Connection(channel) as connection, contextlib.suppress(EOFError, ConnectionError):
        backend = connection.recv()
        connection.send(Reply())
        while True:
            method, arguments = connection.recv()
            connection.send(_call(connection, backend, method, arguments))
    guard.wait()


def _call(connection: Connection, backend: Backend, method: str, arguments: tuple[Any, ...]) -> Reply:
    try:
        if method != "run_session":
            return Reply(getattr(backend, method)(*arguments), log=_own_log())
        for event in _session(backend, *arguments):
            connection.send(event)
        return Reply(log=_own_log())
    except (Exception, SystemExit) as error:  # noqa: BLE001  (drivers and kernels are users' code)
        traceback.print_exc()
        message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return Reply(error=message, log=_own_log(), is_input_error=isinstance(error, InputError))


def _session(
    backend: Backend, jobs: Sequence[Job], folder: Path, device: Device
) -> Iterator[Started | Ended]:
    """The driver's events, with the time and the log of each problem filled in."""
    started = time.monotonic()
    for event in backend.run_session(jobs, folder, device):
        if isinstance(event, Started):
            yield event
            started = time.monotonic()
            continue
        verdict, log = event.verdict, _own_log()
        seconds = time.monotonic() - started if verdict.seconds is None else verdict.seconds
        log = "" if verdict.status == "passed" else log if verdict.log is None else _clipped(verdict.log)
        yield Ended(event.job, event.problem, dataclasses.replace(verdict, seconds=seconds, log=log))
        if verdict.status == "crashed" and not verdict.spares_worker:
            return  # this process is not to be trusted with another problem


def _own_log() -> str:
    sys.stdout.flush()
    sys.stderr.flush()
    return take_log(1)


def take_log(descriptor: int) -> str:
    """The start and the end of a log file, which is then emptied."""
    if not (size := os.fstat(descriptor).st_size):
        return ""
    if size <= _LOG_HEAD + _LOG_TAIL:
        data = os.pread(descriptor, size, 0)
    else:
        head, tail = os.pread(descriptor, _LOG_HEAD, 0), os.pread(descriptor, _LOG_TAIL, size - _LOG_TAIL)
        data = head + _gap(size).encode() + tail
    os.ftruncate(descriptor, 0)
    return data.decode(errors="replace")


def _clipped(log: str) -> str:
    return log if len(log) <= _LOG_HEAD + _LOG_TAIL else log[:_LOG_HEAD] + _gap(len(log)) + log[-_LOG_TAIL:]


def _gap(size: int) -> str:
    return f"\n[{size - _LOG_HEAD - _LOG_TAIL:,} bytes left out]\n"
