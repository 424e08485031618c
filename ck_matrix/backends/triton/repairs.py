"""Repairs to Triton's interpreter, which is silently wrong as shipped (3.6 to 3.9).

It does bfloat16 arithmetic on the raw bits, truncates casts to bfloat16, loses the carry when it rounds to
8-bit floats and misreads their special codes. Before 3.8 it also lacks fnuz formats and `dot_scaled`.
Here every such value is decoded and encoded through ml_dtypes. The names that are replaced are private to
Triton, so `repair` ends with a self-test and raises rather than let a new version give wrong verdicts.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from ck_matrix.backends.triton.formats import poison, round_to, widen

__all__ = ["make_strict", "repair", "self_test"]

_AS_BITS = {
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5b16": "float8_e5m2fnuz",
}
"""Triton's types that the interpreter holds as unsigned integers."""


def _decode(handle: Any) -> Any:
    dtype = _AS_BITS.get(handle.dtype.scalar.name)
    return widen(handle.data, dtype) if dtype else handle.data


def _encode(values: NDArray[Any], scalar: Any) -> Any:
    storage = interpreter._get_np_dtype(scalar)
    dtype = _AS_BITS.get(scalar.name)
    return TensorHandle(round_to(values, dtype).view(storage) if dtype else values.astype(storage), scalar)


def _cast(_: Any, source: Any, target: Any, rounding: Any = None) -> Any:
    values = _decode(source)
    result = _encode(values, target.scalar)
    if rounding == interpreter._ir.ROUNDING_MODE.RTZ:
        # Where rounding to nearest went up in size, the code below is the one towards zero.
        codes = result.data.view(f"u{result.data.itemsize}")
        codes -= np.abs(_decode(result)) > np.abs(values)
    return result


def _dot(_: Any, a: Any, b: Any, total: Any, *precision: Any) -> Any:
    kind = total.data.dtype
    return TensorHandle(_decode(a).astype(kind) @ _decode(b).astype(kind) + total.data, total.dtype.scalar)


def _dot_scaled(_: Any, *arguments: Any) -> Any:
    a, a_scale, _a_format, b, b_scale, _b_format, _fast, a_along_k, b_along_k, total = arguments

    def scaled(operand: Any, scale: Any, along_k: bool, transposed: bool) -> Any:
        values = _decode(operand).swapaxes(-1, -2) if transposed else _decode(operand)
        if operand.dtype.scalar == tl.uint8:  # fp4, two to a byte
            axis = -1 if along_k else -2
            pairs = widen(np.stack([values & 0xF, values >> 4], axis), "float4_e2m1fn")
            values = pairs.reshape(*values.shape[:-2], -1, values.shape[-1] * (2 if along_k else 1))
        if scale is not None:
            values = values * widen(scale.data, "float8_e8m0fnu").repeat(
                values.shape[-1] // scale.data.shape[-1], -1
            )
        return values.astype(np.float32)

    product = scaled(a, a_scale, a_along_k, False) @ scaled(b, b_scale, b_along_k, True).swapaxes(-1, -2)
    return TensorHandle(product + total.data, tl.float32)


def _on_values(method: Any) -> Any:
    """Make an element-wise method of the builder work on values where it would work on bits."""

    def repaired(builder: Any, *arguments: Any) -> Any:
        first = arguments[0].dtype.scalar
        if first.name not in _AS_BITS:
            return method(builder, *arguments)
        wide = list(arguments)
        for index, argument in enumerate(arguments):
            if isinstance(argument, TensorHandle):
                wide[index] = TensorHandle(_decode(argument), tl.float32)
        result = method(builder, *wide).data
        return TensorHandle(result, tl.int1) if result.dtype == bool else _encode(result, first)

    return repaired


def _call(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """A call from one kernel function to another, without patching all of `triton.language` each time."""
    if not hasattr(function, "patched"):
        function.patched = interpreter._patch_lang(function.fn) if "core" in function.fn.__globals__ else None
    return function.rewrite()(*arguments, **keywords)


def _patch_further(patch: Any) -> Any:
    """Add to what the interpreter replaces in `triton.language` for the time of a launch."""

    def patched(function: Any) -> Any:
        scope = patch(function)
        to_ir = tl.dtype.to_ir
        scope.set_attr(tl.dtype, "to_ir", lambda self, b: self if self.name in _AS_BITS else to_ir(self, b))
        scope.set_attr(tl.tensor, "__index__", lambda self: int(self.handle.data.item()))
        return scope

    return patched


@functools.cache
def repair() -> None:
    """Mend the interpreter in this process, for good."""
    InterpreterBuilder.cast_impl = InterpreterBuilder.create_fp_to_fp = _cast
    InterpreterBuilder.create_dot = _dot
    InterpreterBuilder.create_dot_scaled = _dot_scaled
    InterpreterBuilder.get_bf16 = lambda _, value: _encode(np.array([value], np.float32), tl.bfloat16)
    for name in ("binary_op", "unary_op", "create_fma"):
        setattr(InterpreterBuilder, name, _on_values(getattr(InterpreterBuilder, name)))
    interpreter._patch_lang = _patch_further(interpreter._patch_lang)
    interpreter.InterpretedFunction.__call__ = _call
    builder = interpreter.interpreter_builder
    # The overflow checks feed assertions that are off, and take a third of the time.
    builder.options = dataclasses.replace(
        builder.options, sanitize_overflow=False, supported_fp8_dtypes=(*_AS_BITS, "fp8e4b15")
    )
    self_test()


@functools.cache
def make_strict() -> None:
    """Fail kernels that the interpreter would forgive, though a GPU need not. It lasts for the process."""
    load, patch = InterpreterBuilder.create_masked_load, interpreter._patch_lang

    def load_with_poison(builder: Any, pointers: Any, mask: Any, other: Any, *rest: Any) -> Any:
        # Without `other`, Triton leaves the masked elements undefined. The interpreter would give zeros.
        if other is None and not mask.data.all():
            scalar = pointers.get_element_ty()
            storage = interpreter._get_np_dtype(scalar)
            filler = poison(_AS_BITS.get(scalar.name, storage.name)).view(storage)
            other = TensorHandle(np.full(pointers.data.shape, filler, storage), scalar)
        return load(builder, pointers, mask, other, *rest)

    def patch_with_checks(function: Any) -> Any:
        scope = patch(function)
        scope.set_attr(tl, "multiple_of", functools.partial(_checked_multiple_of, tl.multiple_of))
        return scope

    InterpreterBuilder.create_masked_load = load_with_poison
    interpreter._patch_lang = patch_with_checks
    # This turns on `tl.device_assert`.
    builder = interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, debug=True)


def _checked_multiple_of(multiple_of: Any, input: Any, values: Any) -> Any:
    """The compiler relies on this promise. Its meaning for a block is subtle, so only scalars are checked."""
    if isinstance(input, tl.tensor) and not input.shape:
        promised: Any = values[0] if isinstance(values, list | tuple) else values
        promised, actual = tl.constexpr(promised).value, int(input.handle.data.item())
        if actual % promised:
            raise ValueError(f"tl.multiple_of promises a multiple of {promised}, and was given {actual}")
    return multiple_of(input, values)


def _round_and_square(source: tl.tensor, result: tl.tensor, kind: tl.constexpr) -> None:
    index = tl.arange(0, 4)
    narrow = tl.load(source + index).to(kind)
    tl.store(result + index, narrow.to(tl.float32))
    square = tl.reshape(narrow, (2, 2))
    tl.store(result + 4 + index, tl.reshape(tl.dot(square, square), (4,)))
    tl.store(result + 8 + index, (narrow.to(tl.bfloat16) * -2).to(tl.float32))


def self_test() -> None:
    """Raise unless casts, products and arithmetic in each narrow format give values worked out by hand."""
    source = np.array([1.999, -0.4999, 3.0, 0.0], np.float32)
    right = [2, -0.5, 3, 0, 2.5, -1, 6, -1.5, -4, 1, -6, 0]
    for name in _AS_BITS:
        result = np.full(12, np.nan, np.float32)
        pointer = tl.pointer_type(tl.float32)
        addresses = (np.array([array.ctypes.data], np.uint64) for array in (source, result))
        pointers = [tl.tensor(TensorHandle(address, pointer), pointer) for address in addresses]
        interpreter.InterpretedFunction(_round_and_square)[(1,)](*pointers, tl.dtype(name))
        if result.tolist() != right:
            raise RuntimeError(
                f"the interpreter of Triton {triton.__version__} fails its self-test for {_AS_BITS[name]}: "
                f"{result.tolist()} is not {right}"
            )
