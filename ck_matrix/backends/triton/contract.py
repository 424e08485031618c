"""What a kernel's file tells the back end.

A space names one function in `settings.kernel`, as `FILE:FUNCTION`. The function takes a `Setup` and
returns a `Trial`. It only describes: it makes no data and launches nothing, so the one description serves
the compiler, the interpreter and a GPU.

A target's build holds a binary for each distinct launch of its problems. Sizes that decide only shapes, grids
and plain numbers need just one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "ALIGNMENT",
    "Aligned",
    "Array",
    "Expected",
    "Fill",
    "Fixed",
    "Input",
    "Launch",
    "Output",
    "Refused",
    "Scratch",
    "Setup",
    "Table",
    "Tensor",
    "Trial",
    "Values",
    "Vendor",
]

ALIGNMENT = 16
_LINE = 128

Array = NDArray[np.float64]
Fill = Callable[[np.random.Generator, tuple[int, ...]], ArrayLike]
Vendor = Literal["amd", "nvidia", "cpu"]


class Refused(Exception):
    """The target cannot take this problem. The text says why."""


class Aligned(int):
    """A run-time integer that the compiler may take to be a multiple of 16, which lets it vectorise."""


class Fixed(int):
    """An integer that is compiled in, where the parameter cannot be marked `tl.constexpr`."""


@dataclass(frozen=True, slots=True)
class Setup:
    """One target at one problem."""

    params: Mapping[str, Any]
    """The target's parameters, and the values that its space derives."""
    sizes: Mapping[str, Any]
    attributes: Mapping[str, Mapping[str, Any]]
    """The attributes of the cell's value on each axis."""
    vendor: Vendor
    """Who made the processor that runs it, for tolerances that depend on that."""
    compute_units: int
    """How many programs that processor runs side by side."""


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """An array in the device's memory. As an argument it arrives as a pointer.

    `dtype` is a name from NumPy or ml_dtypes. Four-bit types are packed two to a byte along the fastest
    dimension, low half first; they, and other 8-bit types that Triton lacks, arrive as unsigned bytes.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    _: KW_ONLY
    order: tuple[int, ...] | None = None
    """The dimensions from slowest to fastest; (1, 0) is a column-major matrix."""
    pitched: bool = False
    """Leave a guarded gap after each run of the fastest dimension, and make the other strides `Aligned`."""

    @property
    def dimensions(self) -> tuple[int, ...]:
        return self.order or tuple(range(len(self.shape)))

    @property
    def packed(self) -> bool:
        return self.dtype.startswith(("float4", "int4", "uint4"))

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """The shape in the units that the pointer counts."""
        halved = self.dimensions[-1] if self.packed else None
        return tuple(size // 2 if index == halved else size for index, size in enumerate(self.shape))

    @property
    def strides(self) -> tuple[int, ...]:
        fastest, *others = reversed(self.dimensions)
        strides: dict[int, int] = {fastest: Fixed(1)}
        stride = int(self.stored_shape[fastest])
        if self.pitched:
            # A long run starts on a cache line, or each load from it would touch one line more.
            step = _LINE if stride >= 8 * _LINE else ALIGNMENT
            stride += -stride % step + step
        for dimension in others:
            strides[dimension] = Aligned(stride) if self.pitched else stride
            stride *= self.shape[dimension]
        return tuple(strides[dimension] for dimension in range(len(self.shape)))


@dataclass(frozen=True, slots=True, eq=False)
class Input(Tensor):
    """Read by the kernel. `fill` draws its values, which are then rounded to `dtype`.

    By default floats are standard normal, and integers are uniform over their type.
    """

    fill: Fill | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Scratch(Tensor):
    """Written by the kernel and not compared. Unless `zeroed`, it starts as NaN or as all ones."""

    zeroed: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Output(Scratch):
    """Written by the kernel and compared with the reference. Unless `zeroed`, it starts out wrong."""


@dataclass(frozen=True, slots=True, eq=False)
class Table(Tensor):
    """Rows of 64-bit integers, in which a tensor stands for its address."""

    rows: Sequence[Sequence[int | Tensor]] = ()

    @classmethod
    def of(cls, name: str, rows: Sequence[Sequence[int | Tensor]]) -> Table:
        return cls(name, "int64", (len(rows), len(rows[0])), rows)


@dataclass(frozen=True, slots=True)
class Launch:
    """One call of a `triton.jit` function.

    `arguments` are tensors, numbers and tuples of them, and for a `tl.constexpr` parameter anything;
    a `numpy.dtype` arrives as Triton's type. `options` go to the compiler, such as `num_warps`.
    """

    kernel: Any
    grid: tuple[int, ...]
    arguments: Sequence[Any]
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Expected:
    """An output is right if each element is within `tolerance` of `value`. Zero asks for equality."""

    value: ArrayLike
    tolerance: ArrayLike


Values = Mapping[Tensor, Array]


@dataclass(frozen=True, slots=True)
class Trial:
    """Launches, which run in order, and what they must leave in every `Output`."""

    launches: Sequence[Launch]
    reference: Callable[[Values], Mapping[Output, Expected]]
    """Takes each `Input` as the kernel sees it, in float64."""
    flops: float = 0.0
    differences: tuple[str, ...] = ()
    """What the kernel itself does otherwise here than on the target's own GPU. Results repeat it."""
