"""Run some built jobs in one worker, and decide who is to blame when that goes wrong.

- A crash, a hang or an exception between a problem's `Started` and `Ended` is that problem's. Its job's
  other problems are then dropped, unless the job asks for every one.
- Whatever has not ended by then goes to a new worker, so a fault costs one problem however long the session.
- A fault outside any problem is nobody's, and the rest is tried again. If that twice brings no progress, the
  session itself is broken, and all that is left takes the blame.
"""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ck_matrix.backends.protocol import Device, Ended, Started, Verdict
from ck_matrix.model.results import worst
from ck_matrix.model.targets import Job
from ck_matrix.run.slot import Slot
from ck_matrix.run.worker import Reply

__all__ = ["run_session"]

_FRUITLESS_TRIES = 2


def run_session(
    slot: Slot, jobs: Sequence[Job], folder: Path, device: Device
) -> Iterator[tuple[Job, dict[int, Verdict]]]:
    """Each job as soon as it is finished, with its verdicts by the place of their problem."""
    verdicts: list[dict[int, Verdict]] = [{} for _ in jobs]
    unfinished = dict.fromkeys(range(len(jobs)))
    fruitless = 0
    while unfinished:
        # The driver sees only what is left, so the places in its events must be mapped back.
        job_places, problem_places, rest = list(unfinished), [], []
        for place in job_places:
            job = jobs[place]
            left = [problem for problem in range(len(job.problems)) if problem not in verdicts[place]]
            problem_places.append(left)
            if verdicts[place]:
                job = dataclasses.replace(job, problems=tuple(job.problems[problem] for problem in left))
            rest.append(job)
        fruitless += 1
        for event in _events(slot, rest, folder, device, blames_all=fruitless >= _FRUITLESS_TRIES):
            place, fruitless = job_places[event.job], 0
            if place not in unfinished:
                continue
            job, verdict = jobs[place], event.verdict
            problem = problem_places[event.job][event.problem]
            earlier = verdicts[place].get(problem, verdict)  # a second report cannot take back a failure
            verdicts[place][problem] = (
                verdict if worst([earlier.status, verdict.status]) == verdict.status else earlier
            )
            gives_up = verdict.status in ("crashed", "timed-out") and not job.tries_every_problem
            if gives_up or len(verdicts[place]) == len(job.problems):
                del unfinished[place]
                yield job, verdicts[place]


def _events(
    slot: Slot, jobs: Sequence[Job], folder: Path, device: Device, blames_all: bool
) -> Iterator[Ended]:
    """One call of the driver."""
    slot.send("run_session", jobs, folder, device)
    current: Started | None = None
    started, has_progressed, is_tainted = time.monotonic(), False, False
    while True:
        event = slot.receive(jobs[current.job].run_timeout if current else jobs[0].build_timeout)
        if isinstance(event, Reply):
            break
        if isinstance(event, Started):
            current, started = event, time.monotonic()
        else:
            current, has_progressed = None, True
            is_tainted |= event.verdict.status == "crashed" and not event.verdict.spares_worker
            yield event
    if is_tainted or event.error:
        slot.replace_worker()
    if current is None and (has_progressed or not blames_all):
        return
    verdict = Verdict(
        "timed-out" if event.timed_out else "crashed",
        event.error or "the driver gave no verdict",
        signal=event.signal,
        log=event.log,
        seconds=time.monotonic() - started if current else 0.0,
    )
    if current:
        yield Ended(current.job, current.problem, verdict)
    else:
        for place in range(len(jobs)):
            yield Ended(place, 0, verdict)
