"""`python -m benchmarks [NAME...]`: run each module here that has a `measure`."""

from __future__ import annotations

import dataclasses
import importlib
import pkgutil
import sys

from tabulate import tabulate

import benchmarks

for name in sys.argv[1:] or [
    found.name for found in pkgutil.iter_modules(benchmarks.__path__) if found.name != "__main__"
]:
    module = importlib.import_module(f"benchmarks.{name}")
    if hasattr(module, "measure"):
        rows = map(dataclasses.astuple, module.measure())
        table = tabulate(rows, ["Figure", "ck-matrix", "Baseline", "Goal"], "github", disable_numparse=True)
        print(f"## {name}\n\n{table}\n", flush=True)
