"""The small language of rules: parsed against an allow-list, evaluated on NumPy columns."""

from ck_matrix.expressions.evaluate import Column, Outcome, evaluate
from ck_matrix.expressions.nodes import ExpressionError, LookupTable, Node, apply, constant, failure, variable
from ck_matrix.expressions.parse import parse
from ck_matrix.expressions.substitute import substitute

__all__ = [
    "Column",
    "ExpressionError",
    "LookupTable",
    "Node",
    "Outcome",
    "apply",
    "constant",
    "evaluate",
    "failure",
    "parse",
    "substitute",
    "variable",
]
