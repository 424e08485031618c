import json
import random

import jsonschema
import pytest
import yaml

from ck_matrix import InputError, Project
from ck_matrix.git import CommitTree
from ck_matrix.load.document import compose, plain
from ck_matrix.load.matrix import load_matrix
from ck_matrix.model.targets import Cell
from tests.helpers import REPO, add, commit_all


def test_yaml_typing_changes_no_meaning(cli, tmp_path):
    (tmp_path / "matrix").mkdir()
    add(
        tmp_path,
        """
axes: {chip: {values: [942, 90a, no, 3.0, 3.10, 007, null, 2027-01-02, 1e3, on]}}
ops: {no: {chip: [942, 90a, no, 3.0, 3.10, 007, null, 2027-01-02, 1e3, on], notes: 3.0}}
notes: {3.0: {text: yes, unsupported: {chip: '942'}}}
backends: {command: }
spaces: {s: {ops: no, params: {p: [no, 3.10, 007, 2.5, '8', 9, True]}}}
""",
    )
    cells = json.loads(cli("cells", "--format", "json", root=tmp_path).stdout)
    assert [cell["chip"] for cell in cells] == [
        "90a",
        "no",
        "3.0",
        "3.10",
        "007",
        "null",
        "2027-01-02",
        "1e3",
        "on",
    ]
    values = [target.params["p"] for target in Project.open(tmp_path).targets(where={"chip": "no"})]
    assert json.dumps(values) == '[true, 2.5, 9, "007", "3.10", "8", "no"]'


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: f"---\n{text}\n...\n" if "format" in text else text.replace(" ", "\t"),
        lambda text: text.replace("format: 1", "format: '1'").replace("12", "12.0").replace("0.5", '"0.50"'),
        lambda text: text.replace("[single]", "[Single]").replace('"sum"', '"SUM"'),
    ],
)
def test_files_as_people_save_them(cli, tiny, save):
    clean = cli("sample", root=tiny).stdout
    for path in [*tiny.glob("matrix/*"), *tiny.glob("sampling/*")]:
        path.write_bytes(save(path.read_text()).encode())
    (tiny / "matrix" / ".#matrix.yaml").write_text("an editor's lock file")
    (tiny / "sampling" / "tiers.yaml").rename(tiny / "sampling" / "Tiers.yml")
    (tiny / "matrix" / "later.yml").write_text("# nothing yet\n")
    assert cli("sample", root=tiny).stdout == clean


def test_weights_may_hold_an_escaped_emoji(tiny):
    weights = {"description": "go \N{ROCKET}", "weights": {"sum": 3}}
    (tiny / "sampling" / "op_weights.json").write_text(json.dumps(weights))
    assert Project.open(tiny).matrix.weights["sum"].value == 3


def random_json(rng, depth):
    def text():
        return "".join(rng.choices('a "\\/{}[],:#\n\t\x7f\u2028é\N{ROCKET}', k=rng.randrange(6)))

    if depth == 0:
        return rng.choice([text(), rng.randrange(-99, 99), 0.25, True, False])
    items = [random_json(rng, rng.randrange(depth)) for _ in range(rng.randrange(4))]
    return items if rng.random() < 0.5 else {text(): item for item in items}


def test_json_means_what_the_json_library_says():
    rng = random.Random(0)
    for _ in range(300):
        data = {"data": random_json(rng, 4)}
        text = json.dumps(data, indent=rng.choice([None, 1, "\t"]), ensure_ascii=rng.random() < 0.5)
        assert plain(compose(text, "x.json", [])) == data


def test_a_linked_folder_is_read(tiny, monkeypatch):
    ops = list(Project.open(tiny).matrix.ops)
    (tiny / "matrix").rename(tiny / "shared")
    (tiny / "matrix").mkdir()
    (tiny / "matrix" / "more").symlink_to("../shared")
    monkeypatch.chdir(tiny)
    assert list(Project.open().matrix.ops) == ops


def test_a_linked_folder_is_read_in_a_commit(tiny):
    (tiny / "shared").mkdir()
    (tiny / "shared" / "z.yaml").write_text("format: 1\nops: {z: {order: forward}}")
    (tiny / "matrix" / "more").symlink_to("../shared")
    commit_all(tiny)
    assert "z" in load_matrix(CommitTree(tiny, "HEAD")).ops


@pytest.mark.parametrize(
    ("target", "cause"), [("../..", "inside the root"), (".", "circle"), ("../gone", "broken")]
)
def test_a_linked_folder_that_cannot_be_read_is_refused_in_a_commit(tiny, target, cause):
    (tiny / "matrix" / "more").symlink_to(target)
    commit_all(tiny)
    with pytest.raises(InputError, match=f"HEAD:matrix/more: .*{cause}"):
        load_matrix(CommitTree(tiny, "HEAD"))


def test_a_command_in_settings_keeps_its_spelling(tiny):
    add(
        tiny,
        "backends: {other: {default: true, settings: {run: [x, 1e3, 0x10, 4], limits: [1e3], eps: 1e-3}}}",
    )
    settings = Project.open(tiny).matrix.backends["other"].settings
    assert settings == {"run": ["x", "1e3", "0x10", 4], "limits": [1000.0], "eps": 0.001}


def test_numbers_reach_a_command_as_written_and_keep_their_ids(cli, tmp_path):
    (tmp_path / "matrix").mkdir()
    add(
        tmp_path,
        """
axes: {dtype: {values: {a: {eps: 1e-3, masks: [0x10, 2]}}}}
ops: {k: {dtype: a}}
backends: {command: {settings: {run: [sh, -c, 'echo "$@" > $0', "{root}/seen", "{n}", "{dtype.eps}", "{dtype.masks}", 1E2]}}}
rules: {large: {require: n > 999, reason: x}}
spaces: {s: {ops: k, params: {n: [1e3, 5]}, rules: large}}
""",
    )
    assert cli("run", "--target=command:k:a:n=1000.0", root=tmp_path).exit_code == 0
    assert (tmp_path / "seen").read_text() == "1e3 1e-3 0x10 2 1E2\n"


def test_anchors_and_merge_keys(tiny):
    add(
        tiny,
        "ops:\n  a: &base {precision: [single, double], order: forward}\n  b: {<<: *base, order: backward}",
    )
    assert list(map(str, Project.open(tiny).cells({"op": "b"}))) == ["b backward single", "b backward double"]


def test_overrides_are_laid_over_the_axes():
    matrix = Project.open(REPO).matrix
    cell = Cell.of("mx_gemm", {"dtype": "fp4", "layout": "rcr", "gfx": "gfx950"})
    assert matrix.axes["dtype"].values["fp4"].attributes["a"] == "fp16 or bf16"
    assert matrix.attributes(cell)["dtype"] == {
        "bytes": 0.5,
        "a": "fp4",
        "b": "fp4",
        "acc": "fp32",
        "c": "fp16",
    }
    assert matrix.attributes(cell, "triton")["gfx"].items() > matrix.attributes(cell)["gfx"].items()


def test_cks_own_weights_drop_in(cli, bundled, reference):
    (bundled / "sampling" / "op_weights.json").write_bytes(
        (reference / "upstream" / "op_weights.json").read_bytes()
    )
    plan = json.loads(cli("sample", "--gfx", "942", root=bundled).stdout)
    assert len({target["op"] for target in plan["targets"]}) == 16


@pytest.mark.parametrize(
    ("kind", "schema", "files"),
    [
        ("matrix", "matrix/schema.json", "matrix/**/*.yaml"),
        ("tiers", "sampling/tiers.schema.json", "sampling/tiers.yaml"),
        ("weights", None, "sampling/op_weights.json"),
    ],
)
def test_schemas_are_current_closed_and_work_in_an_ordinary_validator(cli, kind, schema, files):
    printed = json.loads(cli("schema", kind, root=REPO).stdout)
    assert schema is None or json.loads((REPO / schema).read_text()) == printed
    jsonschema.Draft7Validator.check_schema(printed)
    validator = jsonschema.Draft7Validator(printed)
    for path in REPO.glob(files):
        document = json.loads(json.dumps(yaml.safe_load(path.read_text())))
        validator.validate(document)
        assert not validator.is_valid(document | {"other": 1})


def mangled(node, rng):
    junk = [
        None,
        "x",
        -1,
        0.5,
        True,
        [],
        {},
        ["x"],
        [[]],
        [{}],
        {"x": "y"},
        {"x": {"y": []}},
        "1 +",
        "sum",
        "lanes",
    ]
    if rng.random() < 0.015:
        return rng.choice(junk)
    if isinstance(node, dict):
        return {key: mangled(value, rng) for key, value in node.items() if rng.random() > 0.005}
    return [mangled(item, rng) for item in node] if isinstance(node, list) else node


def test_any_shape_of_document_gives_a_result_or_a_clear_error(tiny):
    path, rng = tiny / "matrix" / "matrix.yaml", random.Random(0)
    document = yaml.safe_load(path.read_text())
    document["axes"]["order"] = {
        "values": {"forward": {"code": 1}, "backward": {}},
        "codes": {"mask": 3, "reserved": {"x": 2}},
    }
    document["spaces"]["more"] = {
        "extends": "loops",
        "ops": ["extra"],
        "without": {"rules": ["fits-register"]},
    }
    document["spaces"]["loops"] |= {
        "derive": {"d": "t[lanes]"},
        "expect": {"e": {"when": "fused", "lacks": "x", "reason": "r"}},
    }
    document["ops"]["extra"] = {
        "order": "forward",
        "states": {"s": {"order": "forward"}},
        "attributes": {"order": {"forward": {"a": 1}}},
    }
    document |= {
        "tables": {"t": {1: 1, 2: 2, 4: 3, 8: 4}},
        "states": {"s": {"mark": "?", "supported": True}},
        "known_failures": {
            "k": {"when": "fused", "cells": [{"op": "sum"}], "status": ["wrong"], "reason": "r"}
        },
        "known_gaps": {"g": {"cells": {"op": "sum"}, "reason": "r"}},
        "accepted_warnings": [{"check": "unweighted-op", "about": ["extra"], "reason": "r"}],
        "page": {"tables": {"main": {"ops": ["sum"], "axes": ["order"]}}},
    }
    outcomes = set()
    for _ in range(250):
        path.write_text(yaml.safe_dump(mangled(document, rng)))
        try:
            project = Project.open(tiny)
            project.check(), project.render(), project.explain(project.sample("smoke").targets[0].id)
            outcomes.add("result")
        except InputError:
            outcomes.add("error")
    assert outcomes == {"result", "error"}
