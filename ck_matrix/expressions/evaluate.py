"""Work out a tree for many rows at once.

Numbers are float64 arrays, which hold every whole number up to 2^53 exactly. Text, lists and tables
are `Column`s, and an operation on them runs once for each distinct input. Arrays broadcast.

Every operand is worked out for every row, so a row with no value (a division by zero, a missing key)
is marked, not raised: `and`, `or` and `if` lift the mark where they would not have looked.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ck_matrix.expressions import operations
from ck_matrix.expressions.nodes import ExpressionError, Node
from ck_matrix.expressions.parse import LARGEST_NUMBER

__all__ = ["Column", "Outcome", "evaluate"]

Array = NDArray[Any]
Undefined = list[tuple[Array, str]]
"""Masks of the rows that have no value, each with the cause."""

_FEW_COMBINATIONS = 64
"""Up to this many, trying every combination of inputs is quicker than finding those that occur."""


class Column(NamedTuple):
    """Row i holds `values[codes[i]]`."""

    values: Sequence[Any]
    codes: Array


@dataclass(frozen=True, slots=True)
class Outcome:
    """The value of an expression in each row. A row marked in `undefined` holds a meaningless filler."""

    data: Array | Column
    undefined: Undefined

    def truth(self) -> Outcome:
        """The same as an array of booleans; a row that holds anything else has no value."""
        if isinstance(self.data, np.ndarray) and self.data.dtype == bool:
            return self
        return self._converted(bool, bool, "expected true or false")

    def numbers(self) -> Outcome:
        if isinstance(self.data, np.ndarray):
            return Outcome(self.data.astype(float, copy=False), self.undefined)
        return self._converted(float, int | float, "expected a number")

    def column(self) -> Column:
        if isinstance(self.data, Column):
            return self.data
        values, codes = np.unique(self.data, return_inverse=True)
        return Column([operations.plain(value) for value in values.tolist()], codes.reshape(self.data.shape))

    def to_list(self, shape: tuple[int, ...]) -> list[Any]:
        """Python values, flattened."""
        values, codes = self.column()
        return [values[code] for code in np.broadcast_to(codes, shape).ravel().tolist()]

    def array(self) -> Array:
        assert isinstance(self.data, np.ndarray)
        return self.data

    def first_fault(self) -> str | None:
        return next((cause for rows, cause in self.undefined if rows.any()), None)

    def _converted(self, dtype: type, allowed: Any, expectation: str) -> Outcome:
        values, codes = self.column()
        fits = [isinstance(value, allowed) for value in values]
        data: Array = np.array([value if fit else 0 for value, fit in zip(values, fits, strict=True)], dtype)
        if all(fits):
            return Outcome(np.asarray(data[codes]), self.undefined)
        cause = f"{expectation}, not {operations.describe(values[fits.index(False)])}"
        return Outcome(np.asarray(data[codes]), [*self.undefined, (~np.array(fits)[codes], cause)])


def evaluate(node: Node, columns: Mapping[str, Column], known: dict[Node, Outcome] | None = None) -> Outcome:
    """Work out `node`. Calls on the same columns can share sub-expressions through `known`."""
    with np.errstate(all="ignore"):
        return _visit(node, columns, {} if known is None else known)


def _visit(node: Node, columns: Mapping[str, Column], known: dict[Node, Outcome]) -> Outcome:
    # As a closure this would refer to itself, and keep every array alive until the garbage collector ran.
    if node not in known:
        if node.operator == "variable":
            known[node] = _from_column(columns[node.value])
        else:
            known[node] = _operate(node, [_visit(operand, columns, known) for operand in node.operands])
    return known[node]


def _from_column(column: Column) -> Outcome:
    # Booleans and numbers become plain arrays, on which NumPy does the work.
    kinds = set(map(type, column.values))
    if kinds == {bool} or kinds <= {int, float}:
        data = np.array(column.values, bool if kinds == {bool} else float)
        return Outcome(np.asarray(data[column.codes]), [])
    return Outcome(column, [])


@functools.lru_cache(maxsize=1 << 12)
def _constant(node: Node) -> Outcome:
    return _from_column(Column([node.value], np.asarray(0)))


def _operate(node: Node, operands: list[Outcome]) -> Outcome:
    operator = node.operator
    if operator == "constant":
        return _constant(node)
    if operator == "failure":
        return Outcome(np.asarray(False), [(np.asarray(True), node.value)])
    if operator == "if":
        return _choose(operands[0].truth(), *operands[1:])
    if operator in ("and", "or"):
        return functools.reduce(functools.partial(_and_or, operator == "and"), map(Outcome.truth, operands))
    if operator == "not":
        truth = operands[0].truth()
        return Outcome(np.asarray(~truth.array()), truth.undefined)
    # == and != are in both tables: NumPy compares numbers, and Python compares anything else.
    numeric = all(isinstance(operand.data, np.ndarray) for operand in operands)
    if operator in operations.ON_VALUES and not (numeric and operator in operations.ON_NUMBERS):
        return _on_distinct(operations.ON_VALUES[operator], operands)
    return _on_numbers(operator, [operand.numbers() for operand in operands])


def _gather(operands: Sequence[Outcome]) -> Undefined:
    undefined = []
    for operand in operands:
        undefined += operand.undefined
    return undefined


def _only(rows: Array, undefined: Undefined) -> Undefined:
    """The marks that fall on these rows."""
    kept = []
    for mask, cause in undefined:
        marked = mask & rows
        if marked.any():
            kept.append((marked, cause))
    return kept


def _and_or(is_and: bool, left: Outcome, right: Outcome) -> Outcome:
    first, second = left.array(), right.array()
    # The right side's marks count only in the rows that the left side does not decide.
    reached = _only(first if is_and else ~first, right.undefined) if right.undefined else []
    return Outcome(np.asarray(first & second if is_and else first | second), left.undefined + reached)


def _choose(condition: Outcome, then: Outcome, otherwise: Outcome) -> Outcome:
    holds = condition.array()
    undefined = condition.undefined + _only(holds, then.undefined) + _only(~holds, otherwise.undefined)
    yes, no = then.data, otherwise.data
    if isinstance(yes, np.ndarray) and isinstance(no, np.ndarray) and yes.dtype == no.dtype:
        return Outcome(np.where(holds, yes, no), undefined)
    # The branches differ in kind: join their lists of values, and shift the second's codes to match.
    first, second = then.column(), otherwise.column()
    codes = np.where(holds, first.codes, second.codes.astype(np.intp) + len(first.values))
    return Outcome(Column([*first.values, *second.values], codes), undefined)


def _on_numbers(operator: str, operands: list[Outcome]) -> Outcome:
    arrays = [operand.array() for operand in operands]
    result = np.asarray(operations.ON_NUMBERS[operator](*arrays))
    undefined = _gather(operands)
    # Written with `not`, the comparisons also catch the NaN of 0 / 0.
    if result.dtype != bool and result.size and not max(result.max(), -result.min()) <= LARGEST_NUMBER:
        by_zero = (arrays[-1] == 0) & (operator in ("/", "//", "%"))
        invalid = ~(np.abs(result) <= LARGEST_NUMBER)
        undefined += _only(
            invalid, [(by_zero, "division by zero"), (invalid, "a number is past the limit of 2^53")]
        )
        result = np.where(invalid, 1.0, result)
    return Outcome(result, undefined)


def _distinct_inputs(columns: list[Column]) -> tuple[list[tuple[Any, ...]], Array]:
    """Combinations of the columns' values, and for each row the index of its combination."""
    picks: list[Array] = []  # for each column so far, which of its values each combination has
    codes, count = np.asarray(0, np.intp), 1
    for values, column_codes in columns:
        # Add the column as one more digit of a mixed-radix number.
        codes = np.asarray(codes * len(values) + column_codes)
        combinations = np.arange(min(count * len(values), _FEW_COMBINATIONS + 1))
        if len(combinations) > _FEW_COMBINATIONS:
            # Keep only those that occur and renumber them, so that the codes never overflow.
            combinations, inverse = np.unique(codes, return_inverse=True)
            codes = inverse.reshape(codes.shape)
        earlier, latest = np.divmod(combinations, max(len(values), 1))
        picks = [pick[earlier] for pick in picks] + [latest]
        count = len(combinations)
    arguments = []
    for column, pick in zip(columns, picks, strict=True):
        arguments.append([column.values[code] for code in pick.tolist()])
    return list(zip(*arguments, strict=True)) if arguments else [()], codes


def _on_distinct(function: Callable[..., Any], operands: list[Outcome]) -> Outcome:
    """Call a Python function once for each distinct input, and spread its results over the rows."""
    inputs, codes = _distinct_inputs([operand.column() for operand in operands])
    results: list[Any] = []
    causes: dict[int, str] = {}
    for code, arguments in enumerate(inputs):
        try:
            results.append(function(*arguments))
        except ExpressionError as error:
            results.append(False)
            causes[code] = str(error)
    undefined = _gather(operands)
    # A combination that fails matters only if some row has it.
    if causes and (rows := np.isin(codes, list(causes))).any():
        undefined.append((rows, causes[int(codes[rows].flat[0])]))
    return Outcome(_from_column(Column(results, codes)).data, undefined)
