"""Real processes for tests, none of which outlives its test."""

import json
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

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()
        self.wait_until(lambda: not self.alive())

    def start(self, *words, module="ck_matrix", **options):
        command = [sys.executable, "-m", module, *map(str, words)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.started.append(
            subprocess.Popen(command, env=os.environ | {"TEST_MARK": self.mark}, **quiet | options)
        )
        return self.started[-1]

    def alive(self):
        found = psutil.process_iter(["cmdline", "environ", "status"])
        return [process for process in found if (process.info["environ"] or {}).get("TEST_MARK") == self.mark]

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


class Cluster:
    """A real scheduler and real workers, on the loopback address."""

    def __init__(self, folder, processes):
        self.folder, self.processes = folder, processes
        file = folder / "scheduler.json"
        words = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = processes.start(
            "scheduler", *words, "--scheduler-file", file, module="dask", cwd=folder
        )
        processes.wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes.started):
            process.terminate()
            process.wait()

    def add_worker(self, name, *words):
        (self.folder / name).mkdir()
        local = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--nthreads",
            "1",
        ]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CK_MATRIX_CACHE", str(self.folder / name / "cache"))
            patch.setenv("WORKER", name)
            options = ["--local-directory", self.folder / name, *local, *words]
            return self.processes.start(
                "worker", self.address, *options, module="dask", cwd=self.folder / name
            )

    def wait_for(self, workers):
        from distributed import Client

        with Client(self.address) as client:
            client.wait_for_workers(workers, timeout=90)
