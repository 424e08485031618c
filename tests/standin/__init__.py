"""A stand-in for a CK checkout and for ROCm; see README.md."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.standin.engines import ENGINES, write_engine

HERE = Path(__file__).parent
FAULTS = ("WRONG", "REFUSE", "SEGFAULT", "HANG", "COMPILE_ERROR", "GARBLE")


@dataclass(frozen=True)
class StandIn:
    checkout: Path
    rocm: Path
    journal: Path
    """The compiler adds a line for each program that it links, and the benchmark for each run."""

    def environment(self, *gpus):
        return {
            "ROCM_PATH": str(self.rocm),
            "STANDIN_JOURNAL": str(self.journal),
            "STANDIN_GPUS": " ".join(gpus),
        }

    def path(self, op, name):
        directory = ENGINES[op].directory if op in ENGINES else op
        return self.checkout / "tile_engine/ops" / directory / name.format(op=op)

    def plant(self, op, fault):
        """Make every kernel of a GEMM op misbehave."""
        assert fault in FAULTS
        with self.path(op, "{op}_profiler.hpp").open("a") as header:
            header.write(f"#define FAULT_{fault}\n")

    def plant_in_dispatcher(self, fault):
        """Make every kernel of the dispatcher misbehave."""
        binding = self.checkout / "dispatcher/bindings/ctypes/binding.hpp"
        binding.write_text(f"#define FAULT_{fault}\n{binding.read_text()}")

    def edit(self, op, name, old, new):
        path = self.path(op, name)
        assert old in path.read_text(), f"{path} lacks {old}"
        path.write_text(path.read_text().replace(old, new))

    def take(self, event):
        """What the journal holds about `event`, which is then forgotten."""
        lines = self.journal.read_text().splitlines()
        self.journal.write_text("".join(f"{line}\n" for line in lines if not line.startswith(f"{event} ")))
        return sorted(line.partition(" ")[2] for line in lines if line.startswith(f"{event} "))

    def snapshot(self):
        return {path: path.stat().st_mtime_ns for path in self.checkout.rglob("*")}


def make(folder):
    """Write a stand-in under `folder`, in paths with spaces."""
    standin = StandIn(folder / "ck checkout", folder / "rocm 7", folder / "journal")
    clutter = shutil.ignore_patterns("__pycache__")
    shutil.copytree(HERE / "checkout", standin.checkout, ignore=clutter)
    shutil.copytree(HERE / "rocm", standin.rocm)
    standin.journal.touch()
    for op, engine in ENGINES.items():
        write_engine(standin.checkout, op, engine)
    weights = {"version": "1.0", "weights": dict.fromkeys(ENGINES, 1 / len(ENGINES))}
    (standin.checkout / "tile_engine/sampling").mkdir(exist_ok=True)
    (standin.checkout / "tile_engine/sampling/op_weights.json").write_text(json.dumps(weights, indent=2))
    return standin
