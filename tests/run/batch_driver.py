"""A third party's driver, which builds all its jobs at once and runs them in one session.

`--set FAULT=N` makes it misbehave for the job whose parameter `n` is N. Each call adds a line to `--set diary`.
"""

import os
import signal
import time
from pathlib import Path

from ck_matrix.backends.protocol import Backend, Built, Device, Ended, Started, Unit, Verdict


class BatchDriver(Backend):
    def prepare(self, jobs):
        return [Device("bench", None)]

    def can_reuse(self, job):
        return False

    def units(self, jobs, builders, machines):
        return [Unit(tuple((job,) for job in sorted(jobs, key=_number)))]

    def build_unit(self, unit, folder):
        self._note("build", *map(_number, unit.jobs))
        for job in unit.jobs:
            if self._has("compiler-crash", job):
                os.kill(os.getpid(), signal.SIGKILL)
            if self._has("compile-error", job):
                return Built(f"error in kernel {_number(job)}")
            (folder / _number(job)).touch()
        return Built()

    def sessions(self, jobs, runners):
        return [jobs]

    def run_session(self, jobs, folder, device):
        self._note("session", *map(_number, jobs))
        if self._has("broken-start", jobs[0]):
            raise RuntimeError("no context")
        if self._has("silence", jobs[0]):
            return
        for job_place, job in enumerate(jobs):
            assert (folder / _number(job)).exists()
            if self._has("one-crash-between", job) and not self._did("crashed between"):
                self._note("crashed between")
                os._exit(3)
            for problem_place, problem in enumerate(job.problems):
                yield Started(job_place, problem_place)
                self._note("ran", _number(job), problem.sizes["size"], os.getpid())
                # Of a job's three problems, the middle one has the fault.
                verdict = self._verdict(job) if problem.sizes["size"] == 2 else Verdict("passed")
                yield Ended(job_place, problem_place, verdict)
                if self._has("second-thoughts", job):
                    yield Ended(job_place, problem_place, Verdict("passed"))

    def _verdict(self, job):
        if self._has("death", job):
            os.kill(os.getpid(), signal.SIGKILL)
        if self._has("hang", job):
            time.sleep(600)
        if self._has("exception", job):
            raise ValueError("bad shape")
        if self._has("device-fault", job) or self._has("harmless-crash", job):
            return Verdict("crashed", "memory access fault", spares_worker=self._has("harmless-crash", job))
        return Verdict("wrong", "mismatch") if self._has("wrong", job) else Verdict("passed")

    def _has(self, fault, job):
        return _number(job) in self.context.options.get(fault, "").split(",")

    def _note(self, *words):
        with Path(self.context.options["diary"]).open("a") as diary:
            print(*words, file=diary)

    def _did(self, line):
        return line in Path(self.context.options["diary"]).read_text().splitlines()


def _number(job):
    return str(job.target.params["n"])
