"""The driver. What needs Triton, ml_dtypes or PyTorch is imported in the workers alone."""

from __future__ import annotations

import functools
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
from typing import TYPE_CHECKING, Any

from ck_matrix.backends.protocol import Backend, Built, Context, Device, Verdict
from ck_matrix.backends.triton.cards import NOMINAL_COMPUTE_UNITS, Card, target_card
from ck_matrix.backends.triton.children import call_in_child
from ck_matrix.backends.triton.contract import Launch, Refused, Trial
from ck_matrix.backends.triton.dependencies import is_unchanged, save_dependencies, watching
from ck_matrix.backends.triton.devices import (
    INTERPRETER,
    WORKER_ENVIRONMENT,
    find_gpus,
    torch_failure,
    torch_versions,
)
from ck_matrix.backends.triton.loading import describe, entry_point
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import Job, Problem

if TYPE_CHECKING:
    from ck_matrix.backends.triton.compiling import Compiler

__all__ = ["TritonBackend"]

_OLDEST_TRITON = (3, 6)
_ASSEMBLY = "assembly.s"
_OPTIONS = ("device",)
_DEVICE_CHOICES = ("auto", "gpu", "interpreter")
_COMPILER_VARIABLES = (
    "TRITON_",
    "AMDGCN_",
    "LLVM_",
    "MLIR_",
    "NVPTX_",
    "PTXAS_",
    "USE_IR_LOC",
    "DISABLE_LLVM_",
    "DISABLE_PTXAS_",
    "DISABLE_MMA_",
    "DISABLE_FAST_REDUCTION",
)
"""How the names of the variables start that Triton's compiler reads."""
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
        self._torch_versions: Mapping[str, str] = {}

    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        for name in self.context.options:
            if name not in _OPTIONS:
                raise InputError(f"--set: {unknown('option', name, _OPTIONS)}")
        if os.environ.get("TRITON_OVERRIDE_ARCH"):
            raise InputError("TRITON_OVERRIDE_ARCH would compile every target for one GPU; unset it")
        self._toolchain = _toolchain()
        # These raise for a space that the driver cannot use, which is better said once than for each target.
        for job in jobs:
            entry_point(job)
            target_card(job)
        choice = self.context.options.get("device", "auto")
        if choice not in _DEVICE_CHOICES:
            raise InputError(f"--set device: {unknown('device', choice, _DEVICE_CHOICES)}")
        if self.context.build_only:
            return []
        gpus = [] if choice == "interpreter" else find_gpus()
        if choice == "gpu" and not gpus:
            raise InputError("--set device=gpu: this machine shows no GPU")
        self._cards = {card.arch: card for _, card in gpus}
        self._torch_versions = torch_versions() if gpus else {}
        devices = [device for device, _ in gpus]
        return devices if gpus and all(map(self._hosts, jobs)) else [*devices, INTERPRETER]

    def tool_versions(self) -> Mapping[str, str]:
        return {"Triton": self._toolchain["triton"], **self._torch_versions}

    def fingerprint(self, job: Job) -> Any:
        # The kernel's function sees the sizes, and the GPU that will run it, when it says what to compile.
        sizes = [problem.name for problem in job.problems]
        hosts = [[card.arch, card.compute_units] for card in self._hosts(job)]
        return {**self._toolchain, "problems": sizes, "runs_on": hosts}

    def is_current(self, job: Job, folder: Path) -> bool:
        """Whether a cached build still holds, as far as that does not show in the content of its inputs."""
        return is_unchanged(folder, self.context.root, {**os.environ, **self.build_environment})

    def choose_devices(self, job: Job, devices: Sequence[Device]) -> Sequence[Device]:
        # The job's GPU if it is here, else any that can stand in for it, else the interpreter.
        archs: Sequence[str | None] = [card.arch for card in self._hosts(job)] or [INTERPRETER.arch]
        return [device for device in devices if device.arch in archs]

    def build(self, job: Job, folder: Path) -> Built:
        from ck_matrix.backends.triton.compiling import MIXES_UP_GPUS, load_lazy_parts

        load_lazy_parts(self._hosts(job))
        if not MIXES_UP_GPUS:
            return self._build(job, folder)
        try:
            return call_in_child(str(job.device), self._build, job, folder)
        except EOFError:
            return Built("the compiler crashed")

    def _build(self, job: Job, folder: Path) -> Built:
        from ck_matrix.backends.triton.compiling import Compiler, facts_of, over_limits

        root, card = self.context.root, target_card(job)
        if card.arch in self._cards:  # the code that is inspected must be the code that will run
            card = replace(card, compute_units=self._cards[card.arch].compute_units)
        watch = functools.partial(watching, root, job.sources)
        compiler = Compiler(card, is_native=True, watch=watch)
        kernels = []
        try:
            for launch in self._launches(job, card):
                if not compiler.load(launch, folder):
                    kernels.append(compiler.compile(launch, folder))
            if not kernels:
                raise InputError("the trial has no launch")
            for kernel in kernels:
                if fault := over_limits(kernel, card):
                    return Built(fault, facts_of(kernels))
            for host in self._hosts(job):
                self._build_for_host(job, folder, Compiler(host, host.arch == card.arch, watch))
            inputs = save_dependencies(folder, root)
        except Exception as error:  # noqa: BLE001 (the kernel is the user's code, and may raise anything)
            return Built(_explain(error))
        (folder / _ASSEMBLY).write_text("\n".join(kernel.asm["amdgcn"] for kernel in kernels), "utf-8")
        return Built("", facts_of(kernels), inputs, _ASSEMBLY)

    def _build_for_host(self, job: Job, folder: Path, compiler: Compiler) -> None:
        """Make all that a GPU of this machine needs to run the job, so that it never waits for a compiler."""
        try:
            for launch in self._launches(job, compiler.card):
                compiler.prepare_launcher(compiler.load(launch, folder) or compiler.compile(launch, folder))
        except Exception:  # noqa: BLE001 (the target itself is built; `run` meets this again and reports it)
            traceback.print_exc()

    def _launches(self, job: Job, card: Card) -> list[Launch]:
        """The launches of every problem, since a size can choose a kernel or a constant."""
        launches: list[Launch] = []
        refusals = []
        with watching(self.context.root, job.sources):
            for problem in job.problems:
                try:
                    launches += self._describe(job, problem, card).launches
                except Refused as refusal:  # `run` reports it for that problem
                    refusals.append(refusal)
        if refusals and not launches:
            raise refusals[0]
        return launches

    def warm_up(self, device: Device) -> None:
        if device.arch is None:
            return
        try:
            from ck_matrix.backends.triton.gpu import open_device

            open_device()
        except Exception as error:  # noqa: BLE001 (PyTorch and the GPU's driver raise many kinds)
            raise torch_failure(_explain(error)) from None

    def run(self, job: Job, problem: Problem, folder: Path, device: Device) -> Verdict:
        # The same inputs wherever and whenever the target runs, so that a failure can be repeated.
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
        compiler = Compiler(card, is_native=card.arch == job.device)
        kernels, recompiled = [], []
        for launch in trial.launches:
            name, kernel = launch.kernel.__name__, compiler.load(launch, folder)
            if kernel is None and compiler.was_built(launch, folder):
                recompiled.append(
                    f"{name} was compiled again, as its code or constants changed after the build"
                )
            elif kernel is None and compiler.is_native:
                raise Refused(f"{name} was built with other types, constants or options")
            try:
                kernel = kernel or compiler.compile(launch)
            except Exception as error:
                raise Refused(f"it does not compile for {card.arch}: {_explain(error)}") from error
            if fault := over_limits(kernel, card):
                raise Refused(fault)
            kernels.append(kernel)
        verdict = execute(trial, kernels, compiler, seed)
        return replace(verdict, differences=(*compiler.differences(trial), *recompiled))

    def _describe(self, job: Job, problem: Problem, card: Card) -> Trial:
        return describe(self.context.root, job, problem, card.vendor, card.compute_units)

    def _hosts(self, job: Job) -> list[Card]:
        """The GPUs here that may run the job: its own, else those with as much LDS as its own."""
        if job.device in self._cards:
            return [self._cards[job.device]]
        return [card for card in self._cards.values() if card.lds_bytes >= target_card(job).lds_bytes]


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
    # A Triton from a checkout keeps its version while its files change. Its library is too large to hash.
    files = sorted(Path(__file__).parent.glob("*.py"))
    for pattern in ("language/**/*.py", "compiler/*.py", "backends/*/compiler.py"):
        files += sorted(package.parent.glob(pattern))
    environment = {}
    for name, value in sorted(os.environ.items()):
        is_fixed = name in _HARMLESS_VARIABLES or name in TritonBackend.build_environment
        if name.startswith(_COMPILER_VARIABLES) and not is_fixed:
            environment[name] = value
    return {
        "triton": found[1],
        "library": [path.stat().st_size for path in sorted(package.parent.glob("_C/libtriton*"))],
        "code": hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest(),
        "environment": environment,
    }


def _explain(error: BaseException) -> str:
    """The root cause in one line. The whole chain goes to the target's log."""
    traceback.print_exception(error)
    while error.__cause__:
        error = error.__cause__
    # The text of a compilation error starts with the kernel's source, so its bare message is preferred.
    text = getattr(error, "error_message", None) or str(error)
    first_line = text.strip().partition("\n")[0]
    return first_line if isinstance(error, InputError) else f"{type(error).__name__}: {first_line}"
