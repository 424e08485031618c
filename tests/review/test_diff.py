"""Cells, ops, codes and sides. Edits to how cells are tested are in test_weaker_testing.py."""

import itertools
import json
import random
import shutil

import pytest
import yaml
from markdown_it import MarkdownIt

from ck_matrix.model.targets import Cell
from ck_matrix.review.products import fold
from tests.helpers import REPO, add, commit_all, edit, git, write_root


@pytest.fixture(autouse=True)
def _outside_any_pull_request(monkeypatch):
    monkeypatch.delenv("GITHUB_BASE_REF", raising=False)


@pytest.fixture
def diff(cli):
    return lambda root, *sides: json.loads(cli("diff", *sides, "--format", "json", root=root).stdout)


def test_a_loss_that_no_mark_shows(cli, bundled):
    cli("render", root=bundled)
    commit_all(bundled)
    add(bundled, "notes: {13: {text: Hangs., unsupported: {op: gemm_universal, dtype: fp8, gfx: 90a}}}")
    before = git(bundled, "status", "--porcelain")
    result = cli("diff", root=bundled)
    assert result.exit_code == 1
    assert result.stdout.startswith("**Coverage lost: 4 cells lost, ")
    assert (
        f"- gemm_universal: fp8 × all layouts × gfx90a (4 cells) — note 13 ({bundled}/matrix/extra.yaml:2): Hangs."
        in result.stdout.replace("\\", "")
    )
    assert cli("diff", "--allow-loss", root=bundled).exit_code == 0
    assert git(bundled, "status", "--porcelain") == before

    by_marks = cli(
        "diff", bundled / "reports" / "operation_support_matrix.md", "--format", "text", root=bundled
    )
    assert by_marks.exit_code == 0
    assert by_marks.stdout.startswith("No change in coverage.\n")
    assert "by its marks only" in by_marks.stdout


def test_a_page_takes_its_axes_from_the_other_side(cli, diff, tiny):
    cli("render", "--out", tiny / "old.md", root=tiny)
    edit(tiny / "matrix" / "matrix.yaml", "{precision: half}", "[{precision: half}, {order: backward}]")
    lost = [{"op": "sum", "precision": precision, "order": "backward"} for precision in ("single", "double")]
    assert diff(tiny, tiny / "old.md")["lost"] == lost
    assert diff(tiny, tiny, tiny / "old.md")["gained"] == lost


def shuffled(node, rng, key=None):
    """With every mapping, and every list whose order has no meaning, in another order."""
    if isinstance(node, dict):
        return {name: shuffled(node[name], rng, name) for name in rng.sample(list(node), len(node))}
    if isinstance(node, list) and key in ("dtype", "layout", "gfx", "rules", "ops", "values"):
        return rng.sample(node, len(node))
    return node


def test_reordering_and_reformatting_change_nothing(cli, bundled):
    commit_all(bundled)
    rng = random.Random(0)
    for path in list(bundled.glob("matrix/**/*.yaml")):
        document = yaml.safe_load(path.read_text())
        path.unlink()
        if "ops" in document or "spaces" in document:
            # The trip through JSON writes out YAML's anchors.
            document = shuffled(json.loads(json.dumps(document)), rng)
        text = yaml.safe_dump(document, sort_keys=True, width=50)
        (bundled / "matrix" / f"{rng.random()}.yaml").write_text(text)
    result = cli("diff", root=bundled)
    assert result.exit_code == 0
    assert result.stderr == ""
    assert result.stdout.startswith("**No change in coverage.**")
    assert json.loads(cli("sample", "--tier", "pr", root=bundled).stdout)["targets"] == []


def cells_of_page(path):
    """Read without the product: CK's table has 7 dtype, 4 layout and 4 gfx columns after the op's two."""
    rows = []
    for line in path.read_text().splitlines():
        if line.startswith("| "):
            rows.append([text.strip() for text in line.split("|")[1:-1]])
    headings, *rows = rows
    for row in rows:
        ticked = []
        for columns in (range(2, 9), range(9, 13), range(13, 17)):
            ticked.append([headings[column] for column in columns if row[column : column + 1] == ["✅"]])
        dtypes, layouts, gpus = ticked
        for dtype, layout, gfx in itertools.product(dtypes, layouts or [None], gpus):
            yield row[1].split("<br>")[0].split()[0], dtype, layout, f"gfx{gfx}"


def test_two_revisions_of_cks_table_in_both_directions(diff, reference, tmp_path):
    pages = [reference / "ck-matrices" / name for name in ("earlier.md", "current.md")]
    for base, head in (pages, pages[::-1]):
        before, after = set(cells_of_page(base)), set(cells_of_page(head))
        assert len(before ^ after) == 224 - 106
        found = diff(tmp_path, base, head)
        for key, expected in [("gained", after - before), ("lost", before - after)]:
            cells = [(cell["op"], cell["dtype"], cell["layout"], cell["gfx"]) for cell in found[key]]
            assert sorted(cells, key=str) == sorted(expected, key=str)
    assert diff(REPO, pages[1], REPO)["verdict"] == "No change in coverage."


@pytest.mark.parametrize("seed", range(50))
def test_products_expand_to_exactly_their_cells(seed):
    rng = random.Random(seed)
    columns = {}
    for axis in range(rng.randrange(5)):
        columns[f"axis{axis}"] = [f"v{value}" for value in range(rng.randrange(1, 5))]
    everything = []
    for op, *values in itertools.product("ab", *columns.values()):
        everything.append(Cell.of(op, dict(zip(columns, values, strict=True))))
    cells = rng.sample(everything, rng.randrange(len(everything) + 1))
    expanded = []
    for product in fold(cells, columns):
        expanded += product.cells()
    assert sorted(expanded) == sorted(cells)
    assert len(fold(everything, columns)) == 2


def test_ops_targets_and_shares(diff, cli, tiny):
    commit_all(tiny)
    matrix = tiny / "matrix" / "matrix.yaml"
    edit(matrix, "  scan:", "  prefix:\n    aliases: scan\n    family: F")
    edit(matrix, "  norm:\n    precision: [single]", "  fold:\n    precision: [half]")
    edit(matrix, "scan, norm]", "scan, fold]")
    edit(matrix, "<= 256", "<= 32")
    edit(matrix, "{precision: half}", "{precision: half, order: forward}")
    edit(tiny / "sampling" / "op_weights.json", '"norm": 0.25', '"fold": 1.25')
    found = diff(tiny)
    assert found["ops"] == {"added": ["fold"], "removed": ["norm"], "renamed": {"scan": "prefix"}}
    assert found["lost"] == [{"op": "norm", "precision": "single", "order": None}]
    assert [group["cause"].split(" (")[0] for group in found["products"]["gained"]] == [
        "no longer kept off by note 1",
        "a new op",
    ]
    assert {group["cause"].split(" (")[0] for group in found["products"]["emptied"]} == {
        "for command, by a change to rule fits-register"
    }
    assert {(cell["op"], cell["precision"]) for cell in found["emptied"]} == {
        ("sum", "double"),
        ("prefix", "double"),
    }
    assert {
        "backend": "command",
        "op": "prefix",
        "before": 34,
        "after": 2,
        "causes": ["rule fits-register"],
    } in found["targets"]
    assert found["shares"]["sum"] == {"before": 0.5, "after": 0.25}
    assert found["shares"]["norm"] == {"before": 0.25, "after": 0}
    assert "renamed scan to prefix" in cli("diff", "--format", "text", root=tiny).stdout


def test_a_value_or_a_space_that_goes(diff, tiny):
    commit_all(tiny)
    edit(tiny / "matrix" / "matrix.yaml", "precision: [single, double]\n", "precision: [single]\n")
    edit(tiny / "matrix" / "matrix.yaml", "scan, norm]", "scan]")
    products = diff(tiny)["products"]
    assert products["lost"][0]["cause"].startswith("taken out of the op's lists")
    assert products["emptied"] == [
        {
            "op": "norm",
            "values": {"precision": ["single"]},
            "cause": "for command, by a change to which space it has",
        }
    ]


def test_a_changed_or_removed_code_is_breaking(cli, tmp_path):
    for name, codes in [("old", {"a": 1, "b": 2, "c": 3}), ("new", {"a": 1, "b": 4, "d": 5})]:
        write_root(
            tmp_path / name, axes={"t": {"values": {key: {"code": code} for key, code in codes.items()}}}
        )
    words = ["diff", tmp_path / "old", tmp_path / "new", "--format", "text", "--allow-loss"]
    result = cli(*words)
    assert result.exit_code == 1
    assert cli(*words, "--allow-breaking").exit_code == 0
    assert result.stdout.startswith("Breaking change: 2 codes changed or removed, 1 code added.")
    assert (
        "- breaking: the code 0x2 of t b becomes 0x4\n- breaking: the code 0x3 of t c is removed\n"
        in result.stdout
    )


def test_a_huge_change_fits_a_comment_and_keeps_its_totals(cli, tmp_path):
    write_root(tmp_path / "old", ops={f"операция-{n}-{'x' * 80}": {"family": n} for n in range(3000)})
    write_root(tmp_path / "new", ops={})
    text = cli("diff", tmp_path / "old", tmp_path / "new").stdout
    assert 20_000 < len(text.encode()) < 65_536
    assert text.startswith("**Coverage lost: 3,000 cells lost, 3,000 ops removed")
    assert "### Lost: 3,000 cells" in text


def test_names_and_notes_stay_text(cli, tmp_path):
    name = "a|b `c` <script>x</script> =1+1 *d* [e](f) _g_ &amp; \\"
    write_root(tmp_path / "old", ops={name: {}})
    write_root(
        tmp_path / "new", ops={name: {}}, notes={name: {"text": f"{name}\n# h", "unsupported": {"op": name}}}
    )
    tokens = MarkdownIt().enable("table").parse(cli("diff", tmp_path / "old", tmp_path / "new").stdout)
    pieces = []
    for token in tokens:
        pieces += token.children or ()
    assert {piece.type for piece in pieces} == {"text", "strong_open", "strong_close"}
    assert sum(piece.content.count(name) for piece in pieces) == 4


class TestGit:
    def drop_norm(self, root):
        edit(root / "matrix" / "matrix.yaml", "  norm:", "  norm:\n    supported: false")

    def test_a_sub_folder_is_compared_with_its_merge_base(self, cli, diff, tiny, monkeypatch):
        repo = tiny.parent
        commit_all(repo)
        git(repo, "checkout", "-qb", "topic")
        self.drop_norm(tiny)
        commit_all(repo)
        git(repo, "checkout", "-q", "main")
        add(tiny, "ops: {later: }")
        commit_all(repo)
        git(repo, "checkout", "-q", "topic")
        assert [cell["op"] for cell in diff(tiny)["lost"]] == ["norm"]
        assert {cell["op"] for cell in diff(tiny, "main", "topic")["lost"]} == {"norm", "later"}
        monkeypatch.chdir(tiny / "sampling")
        assert "the merge base with main" in cli("diff", "main").stdout
        assert "neither side has a matrix" in cli("diff", "main", "topic", root=repo).stderr

    def test_a_base_with_no_matrix(self, cli, tiny, tmp_path):
        shutil.move(tiny / "matrix", tmp_path / "aside")
        commit_all(tiny)
        shutil.move(tmp_path / "aside", tiny / "matrix")
        result = cli("diff", root=tiny)
        assert result.exit_code == 0
        assert "7 cells gained" in result.stdout
        assert "There is no matrix in main" in result.stdout
        plan = json.loads(cli("sample", "--tier", "pr", root=tiny).stdout)
        assert {target["op"] for target in plan["targets"]} == {"sum", "scan", "norm"}

    def test_a_head_with_no_matrix(self, diff, tiny):
        commit_all(tiny)
        shutil.rmtree(tiny / "matrix")
        commit_all(tiny)
        assert len(diff(tiny, "HEAD~1", "HEAD")["lost"]) == 7

    def test_a_shallow_clone(self, cli, tiny, tmp_path):
        commit_all(tiny)
        git(tiny, "checkout", "-qb", "topic")
        self.drop_norm(tiny)
        commit_all(tiny)
        git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", tiny.as_uri(), "clone")
        for words in (["origin/main"], ["HEAD~1"]):
            result = cli("diff", *words, root=tmp_path / "clone")
            assert result.exit_code == 2
            assert "run `git fetch --unshallow`" in result.stderr
        assert cli("diff", "origin/main", "HEAD", root=tmp_path / "clone").exit_code == 1

    def test_what_is_no_side(self, cli, tiny, monkeypatch):
        assert "is not in a git repository" in cli("diff", root=tiny).stderr
        commit_all(tiny)
        assert cli("diff", "mian", root=tiny).stderr == "error: unknown git ref 'mian'\n"
        assert (
            "is not a git ref, a root or a page" in cli("diff", "--", "main", "--output=x", root=tiny).stderr
        )
        monkeypatch.chdir(tiny)
        (tiny / "main").touch()
        assert "main is both a git ref and a path" in cli("diff", "main").stderr

    def test_a_link_in_a_commit_stays_inside_the_root(self, cli, tiny):
        (tiny / "matrix" / "matrix.yaml").rename(tiny / "real.yaml")
        (tiny / "matrix" / "matrix.yaml").symlink_to("../real.yaml")
        commit_all(tiny)
        assert cli("diff", root=tiny).exit_code == 0
        (tiny / "matrix" / "out.yaml").symlink_to("../../elsewhere.yaml")
        commit_all(tiny)
        assert "is not a file inside the root" in cli("diff", "HEAD~1", "HEAD", root=tiny).stderr
