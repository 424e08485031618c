"""What the drivers of existing test suites share: devices, sessions, and the check for staleness."""

from __future__ import annotations

import abc
import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ck_matrix.backends.devices import HOST, declared_devices, detect_gpus, on_axis
from ck_matrix.backends.protocol import Backend, Context, Device, Ended, Listing, Started, Unit
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.cases import Case, describe_staleness
from ck_matrix.model.targets import Job, spell

__all__ = ["SuiteBackend", "case_of", "words_at"]

_OPTIONS = ("device", "sessions")


def case_of(job: Job) -> Case:
    if job.case is None:
        raise InputError(f"{job.target.id} is no test case; give the back end {job.target.backend} a `suite`")
    return job.case


def words_at(settings: Mapping[str, Any], key: str) -> list[str]:
    value = settings.get(key, [])
    words = value if isinstance(value, list) else [value]
    if any(isinstance(word, list | dict) for word in words):
        raise InputError(f"the setting `{key}` is a list of texts")
    return list(map(spell, words))


class SuiteBackend(Backend):
    """One test case is one target.

    Each GPU has one session at a time, since cases may need all its memory.
    """

    settings_keys: tuple[str, ...] = ()
    placement_options = frozenset(_OPTIONS)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        for name in sorted(context.options.keys() - _OPTIONS):
            raise InputError(f"--set: {unknown('option', name, _OPTIONS)}")
        self.keeps_no_bytecode = "PYTHONDONTWRITEBYTECODE" in os.environ
        """Whether the user asked for that. In a worker it is always set."""

    @abc.abstractmethod
    def run_cases(self, jobs: Sequence[Job], folder: Path, device: Device) -> Iterator[Started | Ended | str]:
        """As `run_session`. A text is an objection: a fault of the suite that is no case's."""

    def check_settings(self, settings: Mapping[str, Any]) -> None:
        known = (*self.settings_keys, "devices", "sessions")
        for key in sorted(settings.keys() - known):
            raise InputError(unknown("setting", key, known))

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        for job in {job.target.cell.op: job for job in jobs}.values():
            case_of(job)
            self.check_settings(job.settings)
        if not jobs:
            return []
        settings = jobs[0].settings
        sessions = spell(self.context.options.get("sessions", settings.get("sessions", 1)))
        if not sessions.isdigit() or not 0 < int(sessions) <= 1024:
            raise InputError(f"`sessions` is a number from 1 to 1,024, not {sessions!r}")
        devices = []
        for device in self._devices(settings):
            for number in range(int(sessions)):
                environment = {**device.environment, "CK_MATRIX_SESSION_NUMBER": str(number)}
                devices.append(dataclasses.replace(device, environment=environment, exclusive=True))
        return devices

    def choose_devices(self, job: Job, devices: Sequence[Device]) -> Sequence[Device]:
        return [device for device in devices if device.arch in (None, job.device)]

    def can_reuse(self, job: Job) -> bool:
        return False

    def units(self, jobs: Sequence[Job], builders: int, machines: int) -> Iterable[Unit]:
        # Ops may have their own arguments, and then need their own session.
        by_settings: dict[str, list[Job]] = {}
        for job in jobs:
            by_settings.setdefault(repr(job.settings), []).append(job)
        return [Unit((tuple(share),)) for group in by_settings.values() for share in _dealt(group, machines)]

    def sessions(self, jobs: Sequence[Job], runners: int) -> Iterable[Sequence[Job]]:
        return _dealt(jobs, runners)

    def run_session(self, jobs: Sequence[Job], folder: Path, device: Device) -> Iterator[Started | Ended]:
        # An objection travels with a verdict. So the last one waits, for what may be said as the session
        # ends.
        objections: list[str] = []
        last, left = None, len(jobs)
        for event in self.run_cases(jobs, folder, device):
            if isinstance(event, str):
                objections.append(event)
            elif isinstance(event, Started):
                yield event
            elif (left := left - 1) == 0:
                last = event
            else:
                yield _with_objections(event, objections)
                objections = []
        if last:
            yield _with_objections(last, objections)

    def objections_to(self, listing: Listing) -> Iterator[str]:
        """A case that the saved list lacks would never be run, and nobody would notice."""
        for path, error in listing.errors.items():
            yield f"{path} cannot be collected: {error}"
        saved = [case for case in self.context.cases if not listing.leaves_out(case)]
        if staleness := describe_staleness(saved, listing.cases):
            yield f"The saved list of cases is stale: {staleness}. Run `ck-matrix collect`."

    def _devices(self, settings: Mapping[str, Any]) -> list[Device]:
        if self.context.options.get("device", "").lower() in ("host", "cpu"):
            return [HOST]
        if "device" in self.context.options or "devices" in settings:
            return declared_devices(self.context, settings)
        axis = self.context.device_axis
        devices = [on_axis(gpu, axis) for gpu in detect_gpus()]
        # Where the matrix names GPUs and there is none, a pass on the host would prove nothing that it
        # claims.
        return devices or ([] if axis else [HOST])


def _dealt(jobs: Sequence[Job], hands: int) -> list[list[Job]]:
    """Hands of nearly one size.

    A function's cases stay together where they can, to share compiled kernels.
    """
    places = {job.target.id: place for place, job in enumerate(jobs)}
    by_test: dict[str, list[Job]] = {}
    for job in jobs:
        by_test.setdefault(case_of(job).test, []).append(job)
    dealt: list[list[Job]] = [[] for _ in range(min(hands, len(jobs)))]
    longest = max(1, len(jobs) // (4 * len(dealt)))
    for cases in sorted(by_test.values(), key=len, reverse=True):
        for start in range(0, len(cases), longest):
            min(dealt, key=len).extend(cases[start : start + longest])
    return [sorted(hand, key=lambda job: places[job.target.id]) for hand in dealt if hand]


def _with_objections(event: Ended, objections: Sequence[str]) -> Ended:
    return dataclasses.replace(
        event, verdict=dataclasses.replace(event.verdict, objections=tuple(objections))
    )
