"""Runs a trial on Triton's interpreter, which here also checks every address."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from ck_matrix.backends.protocol import Verdict
from ck_matrix.backends.triton.arguments import bind, triton_type
from ck_matrix.backends.triton.contract import Tensor, Trial
from ck_matrix.backends.triton.memory import Memory
from ck_matrix.backends.triton.repairs import make_strict, repair

__all__ = ["interpret"]


class _OutOfBounds(BaseException):
    """Not an `Exception`, which the interpreter would wrap."""


def interpret(trial: Trial, seed: int) -> Verdict:
    repair()
    make_strict()
    memory = Memory(trial, {})
    block = np.empty(memory.size, np.uint8)
    address = block.ctypes.data
    block[:] = memory.initial(address, seed)

    def pointer(tensor: Tensor) -> Any:
        kind = tl.pointer_type(triton_type(tensor.dtype))
        start = np.array([address + memory.spans[tensor].start], np.uint64)
        return tl.tensor(interpreter.TensorHandle(start, kind), kind)

    try:
        with _checking_addresses(memory, address), np.errstate(all="ignore"):
            for launch in trial.launches:
                arguments = bind(launch, {}, pointer)
                bare = [item.value if isinstance(item, tl.constexpr) else item for item in arguments]
                launch.kernel[launch.grid](*bare)
    except _OutOfBounds as fault:
        return Verdict("wrong", str(fault))
    return memory.judge(block)


@contextlib.contextmanager
def _checking_addresses(memory: Memory, address: int) -> Iterator[None]:
    """Stop at an access that leaves its tensor, before it can harm this process."""
    spans = list(memory.spans.values())
    starts = [span.start for span in spans]

    def checked(method: Any, verb: str, pointers_at: int, mask_at: int | None) -> Any:
        def access(*arguments: Any) -> Any:
            pointers = arguments[pointers_at].data
            if mask_at is not None and not arguments[mask_at].data.all():
                pointers = pointers[np.broadcast_to(arguments[mask_at].data, pointers.shape).astype(bool)]
            if pointers.size:
                # The lowest and the highest address must lie in one tensor.
                first, last = int(pointers.min()) - address, int(pointers.max()) - address
                span = spans[bisect.bisect_right(starts, first) - 1]
                if first not in span:
                    raise _OutOfBounds(f"{verb} {memory.locate(first)}")
                if last not in span:
                    raise _OutOfBounds(
                        f"{verb} {memory.locate(span.stop)}, and up to byte {last - span.start}"
                    )
            return method(*arguments)

        return access

    builder = interpreter.interpreter_builder
    # Every access goes through one of these. The numbers are the places of its pointers and its mask.
    accesses = {
        "create_masked_load": ("read", 0, 1),
        "create_masked_store": ("wrote", 0, 2),
        "create_atomic_rmw": ("wrote", 1, 3),
        "create_atomic_cas": ("wrote", 0, None),
    }
    for name, how in accesses.items():
        setattr(builder, name, checked(getattr(builder, name), *how))
    try:
        yield
    finally:
        for name in accesses:
            delattr(builder, name)
