"""Lays a trial's tensors out in one block of bytes, with guard bands, and judges the block afterwards."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.backends.protocol import Verdict
from ck_matrix.backends.triton.contract import (
    Array,
    Expected,
    Input,
    Output,
    Refused,
    Scratch,
    Table,
    Tensor,
    Trial,
)
from ck_matrix.backends.triton.formats import is_integer, limits, poison, round_to

__all__ = ["Bytes", "Memory", "tensors_of"]

Bytes = NDArray[np.uint8]

_GUARD_BYTES = 4096
_GUARD = 0x11
"""As a float this is tiny, so that even an atomic addition to a guard band changes it."""
_MOST_BYTES = 2**31 - 1
"""The compiler is promised that offsets fit in 32 bits."""
_ENOUGH_ELEMENTS = 3
"""With fewer, random inputs can put a whole output within its tolerance of zero by chance."""


def tensors_of(trial: Trial) -> Iterator[Tensor]:
    """Every tensor that a launch is given, also inside tuples and tables. One may come several times."""
    for launch in trial.launches:
        yield from _tensors_in(launch.arguments)


def _tensors_in(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        if isinstance(value, Table):
            for row in value.rows:
                yield from _tensors_in(row)
        elif isinstance(value, tuple):
            yield from _tensors_in(value)


class Memory:
    """Where each tensor lies, and what the block holds before the launches."""

    def __init__(self, trial: Trial, substitutes: Mapping[str, str]) -> None:
        self._trial = trial
        self._dtypes = {tensor: substitutes.get(tensor.dtype, tensor.dtype) for tensor in tensors_of(trial)}
        self.spans: dict[Tensor, range] = {}
        self.size = _GUARD_BYTES
        for tensor, dtype in self._dtypes.items():
            if min(tensor.shape) < 1:
                raise Refused(f"{tensor.name} would have the shape {tensor.shape}")
            last = sum((n - 1) * step for n, step in zip(tensor.stored_shape, tensor.strides, strict=True))
            span = self.spans[tensor] = range(self.size, self.size + (last + 1) * np.dtype(dtype).itemsize)
            # Round up to a whole band and add one more, so that every tensor starts aligned.
            self.size = span.stop + -span.stop % _GUARD_BYTES + _GUARD_BYTES
        if self.size > _MOST_BYTES:
            raise Refused("the tensors together exceed the limit of 2 GiB")
        self._expected: dict[Output, Expected] = {}
        self._before: Bytes = np.full(self.size, _GUARD, np.uint8)

    @property
    def traffic(self) -> int:
        """The bytes of the inputs and outputs, which any kernel must move at least once."""
        moved = (tensor for tensor in self.spans if isinstance(tensor, Input | Output))
        return sum(self._view(self._before, tensor).nbytes for tensor in moved)

    def initial(self, address: int, seed: int) -> Bytes:
        """The content for a block that starts at `address`."""
        random = np.random.default_rng(seed)
        inputs: dict[Tensor, Array] = {}
        for tensor, dtype in self._dtypes.items():
            elements = self._view(self._before, tensor)
            if isinstance(tensor, Input):
                # The gaps hold NaN, so that a stray read spoils the result even on a GPU.
                span = self.spans[tensor]
                self._before[span.start : span.stop + _GUARD_BYTES // 2].view(dtype)[:] = poison(dtype)
                values = np.broadcast_to(round_to(_draw(tensor, random), dtype), tensor.shape)
                inputs[tensor] = values.astype(np.float64)
                elements[...] = _pack(values, tensor.dimensions[-1]) if tensor.packed else values
            elif isinstance(tensor, Table):
                for index, row in enumerate(tensor.rows):
                    elements[index] = [self._table_entry(entry, address) for entry in row]
            else:
                elements[...] = 0 if isinstance(tensor, Scratch) and tensor.zeroed else poison(dtype)
        self._expect(inputs)
        return self._before

    def _table_entry(self, entry: int | Tensor, address: int) -> int:
        return address + self.spans[entry].start if isinstance(entry, Tensor) else entry

    def _expect(self, inputs: Mapping[Tensor, Array]) -> None:
        """Work out the reference, and see to it that a kernel which does nothing cannot match it."""
        outputs = [tensor for tensor in self.spans if isinstance(tensor, Output)]
        given = self._trial.reference(inputs)
        if not outputs or set(outputs) != set(given):
            raise ValueError("a trial needs an Output, and its reference must give exactly its outputs")
        untouched_passes = True
        for output in outputs:
            elements = self._view(self._before, output)
            expected = self._expected[output] = _checked(output, elements, given[output])
            value, tolerance = np.asarray(expected.value), np.asarray(expected.tolerance)
            zeros_pass = value.size >= _ENOUGH_ELEMENTS and bool((np.abs(value) <= tolerance).all())
            if zeros_pass and np.count_nonzero(value) >= _ENOUGH_ELEMENTS:
                raise ValueError(f"the tolerance for {output.name} is so wide that zeros would pass")
            untouched_passes &= zeros_pass and output.zeroed
            # Integers have no NaN. Where all ones would be right, start from the lowest value.
            if not output.zeroed and elements.dtype.kind in "biu":
                lowest = 0 if elements.dtype == bool else limits(elements.dtype.name).min
                elements[np.abs(elements - value) <= tolerance] = lowest
        if untouched_passes:
            raise ValueError("every output starts as zeros and is expected to stay so, which checks nothing")

    def judge(self, after: Bytes) -> Verdict:
        """Compare the outputs with the reference, and all other bytes with what they were."""
        if fault := self._stray_write(after):
            return Verdict("wrong", fault)
        ratios = []
        for output, expected in self._expected.items():
            ratio, fault = _compare(output, self._view(after, output), expected)
            if fault:
                return Verdict("wrong", fault)
            ratios.append(ratio)
        return Verdict("passed", metrics={"error_ratio": max(ratios)})

    def locate(self, offset: int) -> str:
        """Say where a byte of the block lies, by the tensor nearest to it."""
        tensor, span = min(
            self.spans.items(), key=lambda item: max(item[1].start - offset, offset - item[1].stop)
        )
        if offset in span:
            return f"at byte {offset - span.start} of {tensor.name}"
        if offset < span.start:
            return f"before the start of {tensor.name}, by {span.start - offset} bytes"
        return f"past the end of {tensor.name}, at byte {offset - span.start} of {len(span)}"

    def _stray_write(self, after: Bytes) -> str:
        changed = (after != self._before).view(np.uint8)
        for tensor in self.spans:
            if isinstance(
                tensor, Scratch
            ):  # which includes outputs; the gaps between their rows stay guarded
                self._view(changed, tensor)[...] = 0
        return f"wrote outside its outputs: {self.locate(int(changed.argmax()))}" if changed.any() else ""

    def _view(self, block: Bytes, tensor: Tensor) -> NDArray[Any]:
        dtype = np.dtype(np.uint8 if tensor.packed else self._dtypes[tensor])
        strides = [stride * dtype.itemsize for stride in tensor.strides]
        return np.ndarray(tensor.stored_shape, dtype, block, self.spans[tensor].start, strides)


def _draw(tensor: Input, random: np.random.Generator) -> Any:
    if tensor.fill:
        return tensor.fill(random, tensor.shape)
    if is_integer(tensor.dtype):
        return random.integers(
            limits(tensor.dtype).min, limits(tensor.dtype).max, tensor.shape, endpoint=True
        )
    return random.standard_normal(tensor.shape, np.float32)


def _pack(values: NDArray[Any], axis: int) -> Bytes:
    """Two four-bit values to a byte along `axis`, the first in the low half."""
    codes = np.moveaxis(values.view(np.uint8) & 0xF, axis, -1)
    return np.moveaxis(codes[..., 0::2] | codes[..., 1::2] << 4, -1, axis).astype(np.uint8)


def _checked(output: Output, elements: NDArray[Any], expected: Expected) -> Expected:
    """The reference as two arrays of the output's shape. Raises where it could not judge the output."""
    # float64 cannot tell neighbouring 64-bit integers apart.
    is_wide = elements.dtype.kind in "iu" and elements.itemsize == 8
    value = np.asarray(expected.value, np.longdouble if is_wide else np.float64)
    if value.shape != elements.shape:
        raise ValueError(f"the reference for {output.name} has the shape {value.shape}, not {elements.shape}")
    tolerance = np.broadcast_to(np.asarray(expected.tolerance, np.float64), value.shape)
    if not (np.isfinite(value).all() and np.isfinite(tolerance).all() and tolerance.min() >= 0):
        raise ValueError(f"the reference for {output.name} needs finite values and tolerances of 0 or more")
    return Expected(value, tolerance)


def _compare(output: Output, stored: NDArray[Any], expected: Expected) -> tuple[float, str]:
    """The largest error as a share of its tolerance, and a description where it is over."""
    value, tolerance = np.asarray(expected.value), np.asarray(expected.tolerance)
    got = stored.astype(value.dtype)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(got == value, 0.0, np.abs(got - value) / tolerance)
    index = np.unravel_index(ratio.argmax(), ratio.shape)  # NaN counts as the largest
    if ratio[index] <= 1:
        return float(ratio[index]), ""
    return float(ratio[index]), (
        f"{output.name}[{', '.join(map(str, index))}] is {got[index]:.6g}, not {value[index]:.6g} "
        f"within {tolerance[index]:.2g}; {np.count_nonzero(~(ratio <= 1))} of {ratio.size} elements differ"
    )
