"""Find the target that an id names, and say why one is not valid."""

from __future__ import annotations

from urllib.parse import unquote

from ck_matrix.errors import InputError, unknown
from ck_matrix.load.document import Text
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import Space
from ck_matrix.model.targets import Cell, Scalar, Target, spell

__all__ = ["parse_target"]


def parse_target(matrix: Matrix, text: str) -> Target:
    """The target named by an id, valid or not. Raises `InputError` where the id names nothing."""
    words = text.strip().split(":")
    if len(words) < 2:
        raise InputError(f"{text!r} is not a target id, which reads BACKEND:OP:VALUE:...:NAME=VALUE,...")
    backend, op = matrix.backend(unquote(words[0])).name, matrix.op(unquote(words[1]))
    point = words.pop() if "=" in words[-1] else ""
    axes = sorted(op.values)
    if len(words) - 2 != len(axes):
        raise InputError(f"an id of {op.name} has one value for each of: {', '.join(axes) or 'no axis'}")
    values = {axis: matrix.axes[axis].find(unquote(word)) for axis, word in zip(axes, words[2:], strict=True)}
    if (space := matrix.spaces.get((backend, op.name))) is None:
        raise InputError(f"{op.name} has no space for the back end {backend}")
    pairs = [pair.partition("=") for pair in point.split(",") if pair]
    params = space.defaults | {name: _value(space, name, unquote(word)) for name, _, word in pairs}
    if missing := [name for name in space.params if name not in params]:
        raise InputError(f"the id gives no value for {', '.join(missing)}")
    return Target.of(backend, Cell.of(op.name, values), dict(sorted(params.items())), space.defaults)


def _value(space: Space, name: str, word: str) -> Scalar:
    if name not in space.params:
        raise InputError(unknown("parameter", name, space.params))
    return next((value for value in space.params[name].values if spell(value) == word), Text(word).typed)
