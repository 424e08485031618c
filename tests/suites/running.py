"""Runs pytest as its users do, in a process of its own."""

import os
import subprocess
import sys
from collections import Counter

from tests.helpers import edit, results_of


def run_pytest(folder, *words, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *map(str, words)]
    environment = os.environ | variables
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def chosen(folder, *words, **variables):
    """The node ids that would run."""
    finished = run_pytest(folder, "--collect-only", *words, **variables)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return [line for line in finished.stdout.splitlines() if "::" in line]


def plant(suite, code):
    edit(suite / "library.py", "# FAULT", code)


def tally(folder):
    return Counter(result["status"] for result in results_of(folder))
