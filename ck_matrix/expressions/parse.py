"""From text to a tree. Python's parser reads the text; nothing is ever executed."""

from __future__ import annotations

import ast
import functools
import warnings

from ck_matrix.errors import unknown
from ck_matrix.expressions.nodes import MAX_DEPTH, ExpressionError, Node, apply, constant, variable

__all__ = ["LARGEST_NUMBER", "MAX_CHARACTERS", "parse"]

MAX_CHARACTERS = 4000
LARGEST_NUMBER = 2**53
"""Arithmetic is exact up to here, and an error beyond."""

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.And: "and",
    ast.Or: "or",
}
_FUNCTIONS = {"abs": False, "ceil": False, "floor": False, "max": True, "min": True}
"""For each, whether it takes several arguments."""


@functools.lru_cache(maxsize=1 << 12)
def parse(text: str) -> Node:
    """Read an expression, or raise `ExpressionError`.

    expression := NUMBER | 'TEXT' | true | false | NAME | NAME.ATTRIBUTE
                | (expression, ...) | expression[expression] | FUNCTION(expression, ...)
                | -expression | not expression | expression OPERATOR expression
                | expression if expression else expression
    OPERATOR   := + - * / // % == != < <= > >= in `not in` and or
    FUNCTION   := min max abs floor ceil

    Precedence and chained comparisons are Python's.
    """
    if len(text) > MAX_CHARACTERS:
        raise ExpressionError(f"the expression is past the limit of {MAX_CHARACTERS:,} characters")
    try:
        with warnings.catch_warnings():
            # Python only warns of such things as a bad escape in a string.
            warnings.simplefilter("error")
            tree = ast.parse(text.replace("\n", " ").strip(), mode="eval")
    except SyntaxError as error:
        near = (error.text or "")[max((error.offset or 1) - 1, 0) :][:20].strip()
        raise ExpressionError(
            f"not an expression: {error.msg}" + (f" near {near!r}" if near else "")
        ) from None
    except (ValueError, RecursionError, MemoryError):
        raise ExpressionError("not an expression: it is nested too deeply or holds a NUL") from None
    return _convert(tree.body, 1, text)


def _convert(tree: ast.expr, depth: int, text: str) -> Node:
    if depth > MAX_DEPTH:
        raise ExpressionError(f"the expression is past the limit of {MAX_DEPTH} levels")

    def convert(*parts: ast.expr) -> list[Node]:
        return [_convert(part, depth + 1, text) for part in parts]

    # The allow-list: whatever matches no case is refused below.
    match tree:
        case ast.Constant(str() as value):
            return constant(value)
        case ast.Constant(int() | float() as value):
            if abs(value) > LARGEST_NUMBER:
                raise ExpressionError("a number is past the limit of 2^53")
            return constant(value)
        case ast.Name(name):
            return constant(name == "true") if name in ("true", "false") else variable(name)
        case ast.Attribute(ast.Name(name), attribute):
            # Only the loader knows whether this is an attribute of an axis or an entry of a table.
            return variable(f"{name}.{attribute}")
        case ast.Attribute(table, attribute):
            return apply("[]", *convert(table), constant(attribute))
        case ast.Subscript(table, key):
            return apply("[]", *convert(table, key))
        case ast.Tuple(items) | ast.List(items):
            return apply("()", *convert(*items))
        case ast.UnaryOp(ast.Not(), operand):
            return apply("not", *convert(operand))
        case ast.UnaryOp(ast.USub(), operand):
            return apply("-", constant(0), *convert(operand))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return apply(_OPERATORS[type(operator)], *convert(left, right))
        case ast.BoolOp(operator, operands):
            return apply(_OPERATORS[type(operator)], *convert(*operands))
        case ast.IfExp(condition, then, otherwise):
            return apply("if", *convert(condition, then, otherwise))
        case ast.Compare(left, operators, rights) if not {ast.Is, ast.IsNot} & set(map(type, operators)):
            # a < b < c means a < b and b < c.
            sides = convert(left, *rights)
            links = list(map(_comparison, operators, sides, sides[1:]))
            return apply("and", *links) if len(links) > 1 else links[0]
        case ast.Call(ast.Name(name), arguments, []):
            if name not in _FUNCTIONS:
                raise ExpressionError(unknown("function", name, _FUNCTIONS))
            if not arguments or _FUNCTIONS[name] != (len(arguments) > 1):
                raise ExpressionError(
                    f"{name} takes {'two or more numbers' if _FUNCTIONS[name] else 'one number'}"
                )
            return apply(name, *convert(*arguments))
    source = ast.get_source_segment(text.replace("\n", " ").strip(), tree) or text
    raise ExpressionError(f"{source[:60]!r} is not allowed in an expression")


def _comparison(operator: ast.cmpop, left: Node, right: Node) -> Node:
    if isinstance(operator, ast.NotIn):
        return apply("not", apply("in", left, right))
    return apply(_OPERATORS[type(operator)], left, right)
