"""Host code that the kernels share: from a target's parameters to tensors, grids and options."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ck_matrix.backends.triton.contract import (
    ALIGNMENT,
    Aligned,
    Array,
    Expected,
    Input,
    Launch,
    Output,
    Refused,
    Setup,
    Tensor,
    Trial,
    Values,
)
from kernels.tiles import Matrix, Tiling
from kernels.tolerances import expect_products

__all__ = ["Gemm", "extent", "options", "scales", "view"]

_ORDERS = {"row": (0, 1), "column": (1, 0)}


def extent(setup: Setup, size: int, block: int) -> int:
    """A size, with the promise that the target's padding makes about it."""
    padding = setup.params["padding"]
    multiple = {"none": block, "vector": ALIGNMENT, "element": 1}[padding]
    if not isinstance(size, int) or size % multiple:
        raise Refused(f"with padding={padding}, {size} must be a multiple of {multiple}")
    return size if padding == "element" else Aligned(size)


def options(setup: Setup) -> dict[str, Any]:
    names = {"num_warps": "num_warps", "num_stages": "num_stages", "mma_size": "matrix_instr_nonkdim"}
    return {option: setup.params[name] for name, option in names.items() if name in setup.params}


def view(tensor: Tensor) -> Matrix:
    """The last two dimensions of a tensor."""
    return Matrix(tensor, *tensor.stored_shape[-2:], *tensor.strides[-2:])


def scales(name: str, *shape: int) -> Input:
    """Factors that are never near 1 and seldom near each other, so that a lost or misplaced one shows."""

    def draw(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return np.asarray(2.0 ** (random.uniform(0.25, 1.5, shape) * random.choice([-1, 1], shape)))

    return Input(name, "float32", shape, draw)


@dataclass(frozen=True, slots=True)
class Gemm:
    """One product of an M×K by a K×N matrix, as a target tiles it."""

    setup: Setup
    tiling: Tiling
    m: int
    n: int
    k: int

    @classmethod
    def of(cls, setup: Setup, sizes: Sequence[int] | None = None) -> "Gemm":
        params = setup.params
        blocks = params["block_m"], params["block_n"], params["block_k"]
        tiling = Tiling(
            *blocks,
            masked=params["padding"] != "none",
            persistent=params.get("schedule") == "persistent",
            group_m=params.get("group_m", 1),
        )
        sizes = sizes or [setup.sizes[name] for name in "mnk"]
        return cls(setup, tiling, *(extent(setup, *pair) for pair in zip(sizes, blocks, strict=True)))

    @property
    def tiles(self) -> int:
        return math.ceil(self.m / self.tiling.m) * math.ceil(self.n / self.tiling.n)

    @property
    def resident_programs(self) -> int:
        """A problem may set `programs`, so that a small one makes programs take several tiles on any GPU."""
        return int(self.setup.sizes.get("programs", self.setup.compute_units))

    @property
    def programs(self) -> int:
        return min(self.tiles, self.resident_programs) if self.tiling.persistent else self.tiles

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k

    def a(self, name: str = "a", batch: tuple[int, ...] = ()) -> Input:
        return Input(name, shape=(*batch, self.m, self.k), **self._storage("a", batch))

    def b(self, name: str = "b", batch: tuple[int, ...] = ()) -> Input:
        return Input(name, shape=(*batch, self.k, self.n), **self._storage("b", batch))

    def c(self, name: str = "c", batch: tuple[int, ...] = ()) -> Output:
        return Output(name, shape=(*batch, self.m, self.n), **self._storage("c", batch))

    def d(self, name: str) -> Input:
        return Input(name, self.setup.params["c_type"], (self.m, self.n), pitched=True)

    def launch(self, kernel: Any, *arguments: Any, planes: int = 1) -> Launch:
        """A launch over the tiles of C, `planes` times over. The tiling is the last argument."""
        return Launch(kernel, (self.programs, planes), [*arguments, self.tiling], options(self.setup))

    def expect(
        self, c: Output, reference: Callable[..., Array], inputs: Sequence[Array], roundings: int = 0
    ) -> Expected:
        operand = self.setup.params["a_type"]
        return expect_products(reference, inputs, self.k, operand, c.dtype, self.setup.vendor, roundings)

    def trial(
        self,
        launches: Sequence[Launch],
        c: Output,
        reference: Callable[..., Array],
        inputs: Sequence[Input],
        roundings: int = 0,
    ) -> Trial:
        """The trial in which `c` must equal `reference(*inputs)`."""

        def expected(values: Values) -> dict[Output, Expected]:
            return {c: self.expect(c, reference, [values[tensor] for tensor in inputs], roundings)}

        return Trial(launches, expected, 2 * math.prod(c.shape) * self.k)

    def _storage(self, operand: str, batch: tuple[int, ...]) -> dict[str, Any]:
        # The layout orders the last two dimensions. Those of the batch always come first.
        last_two = (len(batch) + index for index in _ORDERS[self.setup.attributes["layout"][operand]])
        order = (*range(len(batch)), *last_two)
        return {"dtype": self.setup.params[f"{operand}_type"], "order": order, "pitched": True}
