import os
import subprocess
import sys
import time
import uuid

import psutil
import pytest


class Processes:
    """Starts commands with a mark in their environment, by which all their descendants can be found."""

    def __init__(self):
        self.mark = uuid.uuid4().hex
        self.started = []

    def start(self, *words, module="ck_matrix", **options):
        command = [sys.executable, "-m", module, *map(str, words)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.started.append(
            subprocess.Popen(command, env=os.environ | {"TEST_MARK": self.mark}, **quiet | options)
        )
        return self.started[-1]

    def alive(self):
        found = psutil.process_iter(["cmdline", "environ", "status"])
        return [own for own in found if (own.info["environ"] or {}).get("TEST_MARK") == self.mark]

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture
def processes():
    own = Processes()
    yield own
    for process in own.started:
        process.kill()
        process.wait()
    own.wait_until(lambda: not own.alive())


@pytest.fixture
def plan(cli, tiny):
    """Twelve targets of the tiny root."""
    cli("sample", "--date", "2027-01-02", "--out", tiny / "plan.json", root=tiny)
    return tiny / "plan.json"
