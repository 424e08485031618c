"""The driver. What needs Triton, ml_dtypes or PyTorch is imported in the workers alone."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import traceback
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from ck_matrix.backends.protocol import Backend, Built, Context, Device, Verdict
from ck_matrix.backends.triton.cards import NOMINAL_COMPUTE_UNITS, Card, own_card
from ck_matrix.backends.triton.children import call_in_child
from ck_matrix.backends.triton.contract import Refused, Trial
from ck_matrix.backends.triton.devices import INTERPRETER, WORKER_ENVIRONMENT, find_gpus
from ck_matrix.backends.triton.loading import describe, entry_point
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import Job, Problem

__all__ = ["TritonBackend"]

_OLDEST_TRITON = (3, 6)
_ASSEMBLY = "assembly.s"
_DEVICE_CHOICES = ("auto", "gpu", "interpreter")
_COMPILER_VARIABLES = ("TRITON_", "AMDGCN_", "LLVM_", "DISABLE_LLVM_", "DISABLE_PTXAS_", "PTXAS_")
_HARMLESS_VARIABLES = ("TRITON_CACHE_DIR", "TRITON_HOME")


class TritonBackend(Backend):
    """Builds each target for its own GPU, and runs it there, else on another GPU, else on the CPU."""

    memory_per_build = 600 << 20
    # A compiler that has survived one of its own assertions is not to be trusted with the next target.
    failures_taint_builder = True
    build_environment = MappingProxyType(
        {
            **WORKER_ENVIRONMENT,
            "TRITON_INTERPRET": "0",
            # Line information holds the source's path, so binaries would differ from folder to folder.
            "TRITON_DISABLE_LINE_INFO": "1",
            "MLIR_DISABLE_MULTITHREADING": "1",
        }
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._cards: dict[str, Card] = {}
        self._toolchain: Mapping[str, Any] = {}

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        self._toolchain = _toolchain()
        for job in jobs:
            entry_point(job)
            own_card(job)
        choice = self.context.options.get("device", "auto")
        if choice not in _DEVICE_CHOICES:
            raise InputError(f"--set device: {unknown('device', choice, _DEVICE_CHOICES)}")
        if self.context.build_only:
            return []
        gpus = [] if choice == "interpreter" else find_gpus()
        if choice == "gpu" and not gpus:
            raise InputError("--set device=gpu: this machine shows no GPU")
        self._cards = {card.arch: card for _, card in gpus}
        devices = [device for device, _ in gpus]
        return devices if gpus and all(map(self._hosts, jobs)) else [*devices, INTERPRETER]

    def fingerprint(self, job: Job) -> Any:
        return {**self._toolchain, "runs_on": [card.arch for card in self._hosts(job)]}

    def choose_devices(self, job: Job, devices: Sequence[Device]) -> Sequence[Device]:
        hosts = {card.arch for card in self._hosts(job)}
        return (
            [device for device in devices if device.arch == job.device]
            or [device for device in devices if device.arch in hosts]
            or [device for device in devices if device.arch is None]
        )

    def build(self, job: Job, folder: Path) -> Built:
        from ck_matrix.backends.triton.compiling import MIXES_UP_GPUS

        if not MIXES_UP_GPUS:
            return self._build(job, folder)
        try:
            return call_in_child(str(job.device), self._build, job, folder)
        except EOFError:
            return Built("the compiler crashed")

    def _build(self, job: Job, folder: Path) -> Built:
        from ck_matrix.backends.triton.compiling import Compiler, facts_of, over_limits

        card = own_card(job)
        try:
            launches = self._describe(job, job.problems[0], card).launches
            kernels = [Compiler(card, own=True).compile(launch, folder) for launch in launches]
        except Exception as error:  # noqa: BLE001 (the kernel is the user's code, and may raise anything)
            return Built(_explain(error))
        (folder / _ASSEMBLY).write_text("\n".join(kernel.asm["amdgcn"] for kernel in kernels), "utf-8")
        fault = next(filter(None, (over_limits(kernel, card) for kernel in kernels)), "")
        for host in [] if fault else self._hosts(job):
            compiler = Compiler(host, own=host.arch == card.arch)
            try:
                for launch in launches:
                    compiler.prepare_launcher(
                        compiler.load(launch, folder) or compiler.compile(launch, folder)
                    )
            except Exception:  # noqa: BLE001 (the target itself is built; `run` meets this again and reports it)
                traceback.print_exc()
        return Built(fault, facts_of(kernels), assembly=_ASSEMBLY)

    def warm_up(self, device: Device) -> None:
        if device.arch is not None:
            from ck_matrix.backends.triton.gpu import open_device

            open_device()

    def run(self, job: Job, problem: Problem, folder: Path, device: Device) -> Verdict:
        seed = zlib.crc32(f"{job.target.id} {problem.name}".encode())
        try:
            if device.arch is None:
                from ck_matrix.backends.triton.interpreting import interpret

                trial = describe(self.context.root, job, problem, "cpu", NOMINAL_COMPUTE_UNITS)
                return replace(interpret(trial, seed), differences=trial.differences)
            return self._run_on_gpu(job, problem, folder, self._cards[device.arch], seed)
        except Refused as refusal:
            return Verdict("refused", str(refusal))
        except Exception as error:  # noqa: BLE001 (as in `build`; after a device fault the worker must go)
            return Verdict("crashed", _explain(error))

    def _run_on_gpu(self, job: Job, problem: Problem, folder: Path, card: Card, seed: int) -> Verdict:
        from ck_matrix.backends.triton.compiling import Compiler, over_limits
        from ck_matrix.backends.triton.gpu import execute

        trial = self._describe(job, problem, card)
        compiler = Compiler(card, own=card.arch == job.device)
        kernels = []
        for launch in trial.launches:
            kernel = compiler.load(launch, folder)
            if kernel is None and compiler.own:
                raise Refused(f"{launch.kernel.__name__} was built with other types, constants or options")
            try:
                kernel = kernel or compiler.compile(launch)
            except Exception as error:
                raise Refused(f"it does not compile for {card.arch}: {_explain(error)}") from error
            if fault := over_limits(kernel, card):
                raise Refused(fault)
            kernels.append(kernel)
        return replace(execute(trial, kernels, compiler, seed), differences=compiler.differences(trial))

    def _describe(self, job: Job, problem: Problem, card: Card) -> Trial:
        return describe(self.context.root, job, problem, card.vendor, card.compute_units)

    def _hosts(self, job: Job) -> list[Card]:
        """The GPUs here that may run the job: its own, else those with as much LDS as its own."""
        if job.device in self._cards:
            return [self._cards[job.device]]
        return [card for card in self._cards.values() if card.lds_bytes >= own_card(job).lds_bytes]


def _toolchain() -> dict[str, Any]:
    """What decides a build besides the job. Raises where a part is missing."""
    if missing := [name for name in ("triton", "ml_dtypes") if not importlib.util.find_spec(name)]:
        raise InputError(
            f"the triton back end needs {' and '.join(missing)}: install ck-matrix with its `kernels` extra "
            '(in a clone, `pip install ".[kernels]"`). Triton is made for Linux only.'
        )
    # PyTorch brings Triton under several distribution names, so its own files are asked.
    spec = importlib.util.find_spec("triton")
    assert spec is not None
    package = Path(str(spec.origin))
    found = re.search(
        r"__version__ = .((\d+)\.(\d+)[^'\"]*)", package.read_text("utf-8") if spec.origin else ""
    )
    if not found or (int(found[2]), int(found[3])) < _OLDEST_TRITON:
        oldest = ".".join(map(str, _OLDEST_TRITON))
        raise InputError(
            f"the triton back end needs Triton {oldest} or later, not {found[1] if found else package}"
        )
    driver = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return {
        "triton": found[1],
        "library": [path.stat().st_size for path in sorted(package.parent.glob("_C/libtriton*"))],
        "driver": hashlib.sha256(driver).hexdigest(),
        "environment": {
            name: value
            for name, value in sorted(os.environ.items())
            if name.startswith(_COMPILER_VARIABLES)
            and name not in (*_HARMLESS_VARIABLES, *TritonBackend.build_environment)
        },
    }


def _explain(error: BaseException) -> str:
    """The root cause in one line. The whole chain goes to the target's log."""
    traceback.print_exception(error)
    while error.__cause__:
        error = error.__cause__
    text = getattr(error, "error_message", None) or str(error)
    first_line = text.strip().partition("\n")[0]
    return first_line if isinstance(error, InputError) else f"{type(error).__name__}: {first_line}"
