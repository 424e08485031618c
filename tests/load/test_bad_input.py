import json

import pytest

from tests.helpers import add, edit


@pytest.fixture
def errors(cli, tiny, monkeypatch):
    monkeypatch.chdir(tiny)

    def of_check():
        result = cli("check")
        assert result.exit_code == 2
        return [line.removeprefix("error: ") for line in result.stderr.splitlines()]

    return of_check


def test_reports_every_error_at_once(tiny, errors):
    matrix = tiny / "matrix" / "matrix.yaml"
    edit(matrix, "    notes: [1]", "    notes: [1, 9]\n    famly: reductions")
    edit(matrix, "    order: [forward]\n", "    order: [forwards]\n    order: [backward]\n")
    edit(matrix, "lanes > 1", "lane > 1")
    weights = '{"weights": {\n"summ": 1,\n"scan": -1,\n"norm": NaN}}'
    (tiny / "sampling" / "op_weights.json").write_text(weights)
    assert errors() == [
        "matrix/matrix.yaml:17: ops.sum.notes[1]: unknown footnote '9'; choose from 1",
        "matrix/matrix.yaml:18: ops.sum.famly: unknown key 'famly'; did you mean 'family'?",
        "matrix/matrix.yaml:21: ops.scan.order[0]: unknown order 'forwards'; did you mean 'forward'?",
        "matrix/matrix.yaml:22: ops.scan.order: duplicate key 'order'; it is first on line 21",
        "matrix/matrix.yaml:45: rules.unroll-needs-lanes.require: in the space loops: unknown name 'lane'; "
        "did you mean 'lanes'?",
        "sampling/op_weights.json:2: weights.summ: unknown op 'summ'; did you mean 'sum'?",
        "sampling/op_weights.json:3: weights.scan: must be at least 0, not -1",
        "sampling/op_weights.json:4: weights.norm: expected a finite number, found 'NaN'",
    ]


SPACE = "ops: {o: {}}\nspaces: {s: {ops: o, %s}}"
RULE = "rules: {r: {require: '%s', reason: x}}\n" + SPACE % "rules: r, params: {p: [1, 2]}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ops: {sum: {}}", "ops.sum: duplicate key 'sum'; it is first at matrix/extra.yaml:2"),
        ("op: {}", "op: unknown key 'op'; did you mean 'ops'?"),
        ("ops: [a]", "ops: expected a mapping, found a list"),
        ("ops: {o: 5}", "ops.o: expected a mapping, found '5'"),
        ("ops: {o: {order: }}", "ops.o.order: expected text or a list, found nothing"),
        ("ops: {o: {order: [[a], {b: c}]}}", "ops.o.order[0]: expected text, found a list"),
        ("ops: {o: {order: [forward, FORWARD]}}", "ops.o.order[1]: 'forward' is listed twice"),
        ("ops: {o: {supported: no}}", "ops.o.supported: expected true or false, found 'no'"),
        ("ops: {o: {unsupported: {}}}", "ops.o.unsupported: a selection of cells needs an op or an axis"),
        ("ops: {o: {states: {odd: {order: forward}}}}", "ops.o.states.odd: unknown state 'odd'"),
        ("ops: {o: {attributes: {ordr: {}}}}", "unknown axis 'ordr'; did you mean 'order'?"),
        ("ops: {a/x: {}, b/x: {}}\nnotes: {2: {text: t, only: {op: x}}}", "op 'x' could mean a/x or b/x"),
        ("notes: {2: {}}", "notes.2: a footnote has either `text` or `markdown`"),
        (
            "notes: {2: {text: t, when: {op: sum}}}",
            "`when` says where `needs` applies, and there is no `needs`",
        ),
        ("axes: {status: {values: [a]}}", "the axis name 'status' is taken; choose another"),
        ("axes: {a b: {values: [a]}}", "the axis name 'a b' must be letters, digits and _; choose another"),
        ("axes: {x: {values: [a, a]}}", "axes.x.values[1]: 'a' is listed twice"),
        ("axes: {x: {}}", "axes.x: the key 'values' is missing"),
        (
            "axes: {x: {values: [a], device: true}, y: {values: [a], device: true}}",
            "only one axis can be the device, and x is",
        ),
        ("backends: {a: {default: true}, b: {default: true}}", "only one back end can be the default"),
        (
            f"backends: {json.dumps({n: {} for n in range(40)})}",
            "backends.32: past the limit of 32 back ends",
        ),
        ("backends: {other: }", "the key 'backend' is missing, and there is no default back end"),
        ("spaces: {s: {ops: sum}}", "sum already has the command space s (matrix/extra.yaml:2)"),
        (SPACE % "backend: comand", "unknown back end 'comand'; did you mean 'command'?"),
        (SPACE % "extends: loop", "unknown space 'loop'; did you mean 'loops'?"),
        (SPACE % "extends: s", "`extends` never ends: s -> s"),
        (SPACE % "extends: loops, without: {rules: x}", "unknown inherited entry of rules 'x'; choose from"),
        (SPACE % "rules: fit-register", "unknown rule 'fit-register'; did you mean 'fits-register'?"),
        (SPACE % "params: {p: []}", "spaces.s.params.p: there is no value here"),
        (SPACE % "params: {p: {min: 1}}", "expected a list of values, or `values`, or `min` and `max`"),
        (SPACE % "params: {p: {min: 1, max: 99999999999}}", "past the limit of 1,024 values"),
        (SPACE % "params: {p: {min: 1, max: 2, step: 0}}", "step: must be at least 1, not 0"),
        (SPACE % "params: {order: [1]}", "the name 'order' is taken; choose another"),
        (SPACE % "params: {a-b: [1]}", "the name 'a-b' must be letters, digits and _"),
        (SPACE % "derive: {d: order}", "spaces.s.derive.d: for o: the op has no axis order"),
        (SPACE % "sources: nothing.c", "the source 'nothing.c' does not exist"),
        (SPACE % "sources: ../x.c", "the source '../x.c' lies outside the root"),
        (SPACE % "expect: {e: {reason: x}}", "an expectation needs `contains`, `lacks` or `max_spills`"),
        (SPACE % "expect: {e: {reason: x, lacks: (}}", "not a regular expression: missing )"),
        (SPACE % "define: {a: b, b: a}, derive: {d: a}", "defined in a circle: a -> b -> a"),
        (
            SPACE % "problems: [{sizes: {}, search: {a: {min: 0, max: 99}, b: {min: 0, max: 99}}}]",
            "search: past the limit of 1,024 values",
        ),
        (RULE % "precision.bit > 1", "unknown attribute of precision 'bit'; did you mean 'bits'?"),
        (RULE % "p.size > 1", "p.size needs a table named p, with a row for each value"),
        (
            "tables: {p: {1: {size: 1}}}\n" + RULE % "p.sise > 1",
            "unknown attribute of p 'sise'; did you mean",
        ),
        (RULE % "p >", "rules.r.require: not an expression: invalid syntax"),
        (RULE % "1 / (p - 1) > 0", "rules.r.require: for o: division by zero at p=1"),
        (RULE % "precision.bits > p", "for o: the op has no axis precision"),
        (RULE % "precision.bits > 1", "for o: the op has no axis precision"),
        ("known_failures: {k: {reason: x}}", "a known failure needs `cells` or `when`"),
        ("known_failures: {k: {reason: x, when: lane == 1}}", "unknown name 'lane'; did you mean 'lanes'?"),
        (
            "known_failures: {k: {reason: x, when: fused, status: [wrng]}}",
            "unknown value 'wrng'; did you mean",
        ),
        ("known_gaps: {k: {reason: x, cells: {op: sum}, backend: c}}", "unknown back end 'c'; choose from"),
        ("ops:\n\to: {}", "extra.yaml:3: cannot be parsed: the line is indented with a tab; use spaces"),
        ("```yaml\nops: {}", "extra.yaml:2: cannot be parsed: the line is a Markdown fence; remove it"),
        ("// a remark\nops: {}", "extra.yaml:2: cannot be parsed: a comment here starts with #"),
        (
            "a:\xa01\nops: {}",
            "extra.yaml:2: cannot be parsed: the line has a no-break space; use ordinary spaces",
        ),
        ("ops: {o: [", "extra.yaml:2: cannot be parsed"),
        ("ops: {o: {family: \x00}}", "extra.yaml:2: holds a control character; save the file as UTF-8"),
        ("ops: {o: {family: !!python/name:os.system x}}", "has no meaning here; quote the text"),
        ("ops: *gone", "the alias *gone has no anchor before it"),
        ("ops: &loop {o: *loop}", "the alias *loop has no anchor before it"),
        ("ops: {[a]: b}", "a key must be text; quote anything that starts with { or ["),
        ("---\nops: {o: }", "a second document starts here; a file holds one"),
        ("tables: " + "[" * 100 + "]" * 100, "past the limit of 32 levels of nesting"),
    ],
)
def test_names_the_cause(tiny, errors, text, message):
    add(tiny, text)
    assert any(message in line for line in errors()), errors()


def test_refuses_aliases_that_multiply(tiny, errors):
    lines = [f"  t{n + 1}: &t{n + 1} [{', '.join([f'*t{n}'] * 10)}]" for n in range(12)]
    add(tiny, "\n".join(["tables:", "  t0: &t0 [1]", *lines]))
    assert errors()[0].endswith("past the limit of 1,000,000 values, with aliases written out")


def test_refuses_aliases_that_nest(tiny, errors):
    add(
        tiny,
        "\n".join(["tables:", "  t0: &t0 [1]", *(f"  t{n + 1}: &t{n + 1} [*t{n}]" for n in range(2000))]),
    )
    assert errors()[0].endswith("past the limit of 32 levels of nesting")


@pytest.mark.parametrize("step", ["d{0} + d{0}", "d{0}"])
def test_refuses_sub_expressions_that_multiply_or_never_end(tiny, errors, step):
    define = {"d0": "p"} | {f"d{n + 1}": step.format(n) for n in range(2000)}
    add(tiny, f"define: {json.dumps(define)}\n" + RULE % f"d{30 if '+' in step else 2000} > 0")
    assert "past the limit of 64 levels" in errors()[0]


def test_refuses_files_that_are_too_large_together(tiny, errors):
    lines = [f"  t{{0}}_{n + 1}: &t{n + 1} [{', '.join([f'*t{n}'] * 9)}]" for n in range(5)]
    for number in range(50):
        add(tiny, "\n".join(["tables:", "  t{0}: &t0 [1]", *lines]).format(number), f"{number}.yaml")
    assert "the root is past the limit of 10,000,000 entries" in errors()[0]


def test_refuses_selections_that_multiply(tiny, errors):
    values = list(map(str, range(50)))
    notes = {n: {"text": "t", "unsupported": {"op": "o"}} for n in range(2, 200)}
    add(
        tiny,
        f"axes: {json.dumps({a: {'values': values} for a in 'xyz'})}\nops: {{o: {dict.fromkeys('xyz', values)}}}\nnotes: {notes}",
    )
    assert "the root is past the limit of 10,000,000 entries" in errors()[0]


def test_refuses_too_many_cells(tiny, errors):
    values = list(map(str, range(200)))
    add(
        tiny,
        f"axes: {json.dumps({a: {'values': values} for a in 'xyz'})}\nops: {{o: {dict.fromkeys('xyz', values)}}}",
    )
    assert errors()[0].endswith("ops.o: the matrix is past the limit of 200,000 cells")


@pytest.mark.parametrize(
    "name", ["matrix/link.yaml", "matrix/page.md", "sampling/op_weights.json", "kernel.sh"]
)
def test_follows_no_link_out_of_the_root(tiny, errors, name):
    (tiny.parent / "outside").write_text("private: text")
    (tiny / name).unlink(missing_ok=True)
    (tiny / name).symlink_to(tiny.parent / "outside")
    assert errors() == [f"{name}: lies outside the root"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "matrix/x.yaml",
            b"format: 2\nnew: 1",
            "matrix/x.yaml:1: format: format 2 is unknown; this release reads format 1",
        ),
        ("matrix/x.yaml", b"ops: {o: }", "matrix/x.yaml:1: the key 'format' is missing"),
        ("sampling/tiers.yml", b"format: 1", "tiers.yml: there is sampling/tiers.yaml too; keep one"),
        ("matrix/matrix.yaml", b"", "matrix/matrix.yaml: is empty"),
        ("matrix/x.yaml", b"- a", "matrix/x.yaml:1: expected a mapping, found a list"),
        (
            "matrix/x.yaml",
            "format: 1".encode("utf-16"),
            "matrix/x.yaml:1: not UTF-8 text; save the file as UTF-8",
        ),
        ("matrix/x.yaml", b"#" * (9 << 20), "matrix/x.yaml: larger than the limit of 8 MiB"),
        (
            "sampling/op_weights.json",
            b'{"version": "2.0", "weights": {}}',
            "version: this release reads version 1.0",
        ),
        (
            "sampling/op_weights.json",
            b'{"weights":\n{"sum" 1}}',
            "json:2: not valid JSON: Expecting ':' delimiter",
        ),
        (
            "sampling/op_weights.json",
            b'{\n// x\n"weights": {}}',
            "json:2: not valid JSON: JSON has no comments",
        ),
        (
            "sampling/op_weights.json",
            b'{"weights":\n{"\\ud83d": 1}}',
            "json:2: a \\u escape is half of a character",
        ),
        (
            "sampling/op_weights.json",
            b'{"weights": {"sum": 1,\n"sum": 2}}',
            "json:2: weights.sum: duplicate key 'sum'; it is first on line 1",
        ),
        ("sampling/op_weights.json", b"[" * 99 + b"]" * 99, "past the limit of 32 levels of nesting"),
        ("sampling/op_weights.json", b'{"weights": {"sum": 1e999}}', "expected a number, found '1e999'"),
        (
            "sampling/op_weights.json",
            b'{"weights": {"sum": 1, "SUM": 1}}',
            "sum already has a weight, on line 1",
        ),
        (
            "sampling/tiers.yaml",
            b"format: 1\ntiers: {a: {budget: {x: 1}}}",
            "unknown back end 'x'; choose from command, default",
        ),
        ("sampling/tiers.yaml", b"format: 1\ntiers: {a: {strength: 4}}", "must be at most 3, not 4"),
        ("sampling/tiers.yaml", b"format: 1\ntiers: {a: {method: [all]}}", "expected text, found a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files(tiny, errors, name, content, message):
    (tiny / name).write_bytes(content)
    [line] = errors()
    assert line.endswith(message)


def test_a_flood_of_errors_is_cut_short(tiny, errors):
    add(tiny, "ops:\n" + "".join(f"  o{n}: {{order: x{n}}}\n" for n in range(500)))
    assert len(errors()) == 100


def test_a_folder_that_is_no_root(cli, tmp_path):
    result = cli("check", root=tmp_path)
    assert result.exit_code == 2
    assert result.stderr == f"error: {tmp_path}/matrix: holds no YAML file, so this is not a root\n"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("../..", "lies outside the root"),
        (".", "links to folders lead in a circle here, or there are over 1,000"),
        ("../gone", "is neither a file nor a folder; is it a broken link?"),
    ],
)
def test_a_linked_folder_that_cannot_be_read_is_refused(tiny, errors, target, message):
    (tiny / "matrix" / "more").symlink_to(target)
    assert errors() == [f"matrix/more: {message}"]
