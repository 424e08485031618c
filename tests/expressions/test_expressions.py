import itertools
import math
import random

import numpy as np
import pytest

from ck_matrix.expressions import Column, ExpressionError, LookupTable, constant, evaluate, parse, substitute

DOMAINS = {"a": (0, 1, 2, 7), "b": (-3, 0, 0.5, 16), "flag": (False, True), "word": ("x", "y", "z")}
TABLE = LookupTable({"x": 2, "y": 5})
ROWS = list(itertools.product(*DOMAINS.values()))
COLUMNS = {
    name: Column(values, np.array([values.index(row[place]) for row in ROWS]))
    for place, (name, values) in enumerate(DOMAINS.items())
}


def number(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "3", "0", "1.5", "t[word]", "t.x"])
    x, y = number(rng, depth - 1), number(rng, rng.randrange(depth))
    return rng.choice(
        [
            f"({x} {rng.choice(['+', '-', '*', '//', '%'])} {y})",
            f"({x} / 4)",
            f"-{x}",
            f"{rng.choice(['min', 'max'])}({x}, {y})",
            f"{rng.choice(['abs', 'floor', 'ceil'])}({x})",
            f"({x} if {truth(rng, depth - 1)} else {y})",
        ]
    )


def truth(rng, depth):
    if depth == 0:
        return rng.choice(["flag", "true", "false", "word == 'x'", "word in t", "word not in ('y', 'z')"])
    x, y = number(rng, depth - 1), number(rng, depth - 1)
    return rng.choice(
        [
            f"({x} {rng.choice(['<', '<=', '==', '!=', '>=', '>'])} {y})",
            f"(0 <= {x} < {y})",
            f"(({x}, word) in [(0, 'x'), (1, 'y'), (3, 'z')])",
            f"({truth(rng, depth - 1)} {rng.choice(['and', 'or'])} {truth(rng, depth - 1)})",
            f"(not {truth(rng, depth - 1)})",
            f"((word if {truth(rng, depth - 1)} else 'y') != 'y')",
        ]
    )


def by_python(text):
    class Row(dict):
        __getattr__ = dict.__getitem__

    names = {"true": True, "false": False, "t": Row(TABLE), "floor": math.floor, "ceil": math.ceil}
    code = compile(text, "", "eval")
    for row in ROWS:
        try:
            yield eval(code, names | dict(zip(DOMAINS, row, strict=True)))
        except (ZeroDivisionError, KeyError):
            yield None


def by_us(node, columns=COLUMNS):
    outcome = evaluate(node, columns)
    undefined = np.zeros(len(ROWS), bool)
    for rows, _ in outcome.undefined:
        undefined |= rows
    return [
        None if bad else value for value, bad in zip(outcome.to_list((len(ROWS),)), undefined, strict=True)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_python_also_on_where_there_is_no_value(seed):
    rng = random.Random(seed)
    for _ in range(150):
        text = rng.choice([number, truth])(rng, 3)
        node = substitute(parse(text.replace("t.x", "t['x']")), {"t": constant(TABLE)})
        expected = list(by_python(text))
        assert by_us(node) == expected, text
        # Putting a value in first must give what evaluating with that value gives.
        bound = by_us(substitute(node, {"a": constant(7), "word": constant("z")}))
        kept = [place for place, row in enumerate(ROWS) if (row[0], row[3]) == (7, "z")]
        assert [bound[place] for place in kept] == [expected[place] for place in kept], text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "unknown function '__import__'; choose from abs, ceil, floor, max, min"),
        ("a.b()", "'a.b()' is not allowed in an expression"),
        ("9 ** 9 ** 9", "'9 ** 9 ** 9' is not allowed in an expression"),
        ("1 << 99", "'1 << 99' is not allowed in an expression"),
        ("[x for x in a]", "'[x for x in a]' is not allowed in an expression"),
        ("lambda: 1", "'lambda: 1' is not allowed in an expression"),
        ("a is b", "'a is b' is not allowed in an expression"),
        ("None", "'None' is not allowed in an expression"),
        ("min(a)", "min takes two or more numbers"),
        ("abs(a, b)", "abs takes one number"),
        ("1e999", "a number is past the limit of 2^53"),
        ("a = 3", "not an expression: invalid syntax near '= 3'"),
        ("a" + "+a" * 100, "the expression is past the limit of 64 levels"),
        ("a" * 4001, "the expression is past the limit of 4,000 characters"),
    ],
)
def test_refuses(text, message):
    with pytest.raises(ExpressionError) as caught:
        parse(text)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("word * 1000000000 > 1", "expected a number, not the text 'x'"),
        ("(1, 2) * 1000000000 > 1", "expected a number, not a list"),
        ("a % 2", "expected true or false, not 0"),
        ("1 / a > 1", "division by zero"),
        ("a * 9007199254740992 > 1", "a number is past the limit of 2^53"),
        ("word in ('x')", "`in` needs a list or a table, not the text 'x'; a list of one is [x]"),
        ("(1, 2)[a] == 1", "a list has no entry '2'"),
        ("(1, 2)[0].x == 1", "1 has no entry 'x'"),
    ],
)
def test_says_why_there_is_no_value(text, cause):
    assert evaluate(parse(text), COLUMNS).truth().first_fault() == cause


def test_mangled_text_gives_a_value_or_an_expression_error():
    rng, parsed = random.Random(0), 0
    for _ in range(4000):
        letters = list(truth(rng, 2))
        for _ in range(rng.randrange(4)):
            letters[rng.randrange(len(letters))] = rng.choice([*"()[]'\\\0\n.,*-9ae é\ud800", "", "()", "[]"])
        try:
            node = parse("".join(letters))
        except ExpressionError:
            continue
        unbound = {name: constant(TABLE) for name in node.names if name not in COLUMNS}
        parsed += len(by_us(substitute(node, unbound))) == len(ROWS)
    assert parsed > 1000
