"""Edits that leave every mark of the table alone, and still change what a run can catch."""

import copy
import itertools
import json
import random

import pytest
import yaml
from markdown_it import MarkdownIt

from ck_matrix import Project
from ck_matrix.load.cases import dump_cases
from ck_matrix.model.cases import Case
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.review.diff.difference import EditKind
from tests.helpers import REPO, commit_all, edit, write_root

# Each op has 4 cells. Each cell has 7 valid targets under `command`, and `add` has 1 more under `lint`.
ROOT = yaml.safe_load("""
axes:
  dtype: {values: {fp16: {tolerance: 0.01}, fp32: {tolerance: 0.0001}, fp8: {tolerance: 0.1}}}
  gfx: {device: true, values: [gfx90a, gfx942]}
ops:
  add: {dtype: [fp16, fp32], gfx: [gfx90a, gfx942], notes: [wide]}
  mul: {dtype: [fp16, fp32], gfx: [gfx90a, gfx942], notes: [narrow]}
notes:
  wide: {text: fp32 is opt-in., when: {dtype: fp32}, needs: {WIDE: "ON", EXACT: "ON"}}
  narrow: {text: Two types only., only: {dtype: [fp16, fp32]}}
backends:
  command:
    default: true
    settings:
      build: [make, -s, "{needs}"]
      run: [[./kernel, --verify, "{n}"], [./leaks, --all]]
      verdict: {passed: ^correct$, wrong: ^mismatch}
      devices: [{arch: gfx90a}, {arch: gfx942}]
  lint: {driver: command, settings: {build: [lint]}}
tables: {limits: {slow: 4}}
rules:
  not-both: {require: unroll < 4 or not fused, reason: Too many registers.}
spaces:
  main:
    ops: [add, mul]
    params: {unroll: [1, 2, 3, 4], fused: [false, true]}
    rules: [not-both]
    derive: {repeats: 2 * unroll}
    problems:
      - sizes: {n: 8 * unroll}
      - sizes: {n: 8 * unroll - 1}
      - {sizes: {n: steps}, search: {steps: [1, 2, 3]}, case: {loop: "'one' if steps == 1 else 'odd' if steps == 3 else 'even'"}}
    expect:
      vector: {when: unroll > 1, contains: v_add, max_spills: 4, reason: It must vectorise.}
  linted: {backend: lint, ops: [add]}
known_failures:
  slow: {cells: {op: mul}, when: unroll >= limits.slow, status: timed-out, signature: "timed-out", reason: Slow.}
known_gaps:
  unlinted: {backend: lint, cells: {op: mul}, reason: Generated code.}
irrelevant: [notes/**, "!notes/sizes.txt"]
weights: {add: 0.5, mul: 0.5}
tiers:
  daily: {budget: 40, verify: [gfx90a, gfx942]}
  pairwise: {strength: 3}
  release: {method: all}
""")

DELETE = object()
SETTINGS = "backends.command.settings"
RUN, PROBLEMS = ROOT["backends"]["command"]["settings"]["run"], ROOT["spaces"]["main"]["problems"]
VECTOR = "spaces.main.expect.vector"

# Each is the kind that must be reported, then the key path to edit and its new value.
WEAKENING = [
    ("targets-quarantined", "known_failures.new", {"cells": {"op": "add"}, "reason": "r"}),
    ("targets-quarantined", "known_failures.slow.when", "unroll >= 3"),
    ("targets-quarantined", "known_failures.slow.cells", DELETE),
    ("targets-quarantined", "tables.limits.slow", 2),
    ("known-failure-widened", "known_failures.slow.status", ["timed-out", "wrong"]),
    ("known-failure-widened", "known_failures.slow.signature", DELETE),
    ("known-failure-widened", "known_failures.slow.signature", ["timed-out", "timed-out: again"]),
    (
        "known-failure-widened",
        "known_failures.also",
        {"cells": {"op": "mul"}, "when": "unroll == 4", "reason": "r"},
    ),
    ("known-gap-added", "known_gaps.new", {"backend": "command", "cells": {"op": "add"}, "reason": "r"}),
    ("known-gap-added", "known_gaps.unlinted.backend", DELETE),
    ("command-removed", f"{SETTINGS}.run", DELETE),
    ("command-removed", f"{SETTINGS}.run", RUN[0]),
    ("command-removed", f"{SETTINGS}.build", DELETE),
    ("argument-removed", f"{SETTINGS}.run", [["./kernel", "{n}"], RUN[1]]),
    ("argument-removed", f"{SETTINGS}.run", [["./kernel", "{n}", "--fast"], RUN[1]]),
    ("argument-removed", f"{SETTINGS}.run", [["./kernel", "--verify", "8"], RUN[1]]),
    ("argument-removed", "spaces.main.settings", {"run": [["true"], RUN[1]]}),
    ("argument-removed", f"{SETTINGS}.build", ["make", "-s"]),
    ("verdict-pattern-removed", f"{SETTINGS}.verdict.passed", DELETE),
    ("verdict-pattern-removed", f"{SETTINGS}.verdict", DELETE),
    ("skip-pattern-set", f"{SETTINGS}.verdict.skipped", "^mismatch"),
    ("device-removed", f"{SETTINGS}.devices", [{"arch": "gfx942"}]),
    ("device-removed", f"{SETTINGS}.devices", DELETE),
    ("device-removed", "backends.lint.settings.devices", [{"arch": "gfx942"}]),
    ("expectation-removed", VECTOR, DELETE),
    ("expectation-removed", f"{VECTOR}.contains", DELETE),
    ("expectation-narrowed", f"{VECTOR}.when", "unroll > 2"),
    ("expectation-narrowed", f"{VECTOR}.when", "unroll > 1 and dtype == 'fp16'"),
    ("expectation-loosened", f"{VECTOR}.max_spills", 5),
    ("problem-removed", "spaces.main.problems", [PROBLEMS[0], PROBLEMS[2]]),
    ("problem-removed", "spaces.main.problems", DELETE),
    ("problem-removed", "spaces.main.problems.1.when", "not fused"),
    ("problem-removed", "spaces.main.problems.1.sizes.n", "unroll * 8"),
    ("problem-case-removed", "spaces.main.problems.2.search.steps", [1, 2, 4]),
    ("problem-case-removed", "spaces.main.problems.2.when", "steps <= unroll"),
    ("build-option-removed", "notes.wide.needs.EXACT", DELETE),
    ("build-option-removed", "notes.wide.when.gfx", "gfx942"),
    ("build-option-removed", "ops.add.notes", DELETE),
    ("budget-lowered", "tiers.daily.budget", 39),
    ("budget-lowered", "tiers.pr", {"budget": {"lint": 1}}),
    ("strength-lowered", "tiers.pairwise", DELETE),
    ("method-weakened", "tiers.release.method", "covering"),
    ("method-weakened", "tiers.smoke", {"method": "changed"}),
    ("tier-removed", "tiers.release", DELETE),
    ("verify-removed", "tiers.daily.verify", ["gfx942"]),
    ("op-left-daily-run", "weights.mul", 0),
    ("op-left-daily-run", "weights.mul", 0.000000001),
    ("op-left-daily-run", "weights.mul", DELETE),
    ("irrelevant-added", "irrelevant", ["notes/**", "!notes/sizes.txt", "kernels/**"]),
    ("irrelevant-added", "irrelevant", ["notes/**"]),
    ("irrelevant-added", "irrelevant", ["!notes/sizes.txt", "notes/**"]),
    ("space-removed", "spaces.linted", DELETE),
]

FOR_REVIEW = [
    ("setting-changed", f"{SETTINGS}.run", [["./other", "--verify", "{n}"], RUN[1]]),
    ("setting-changed", f"{SETTINGS}.run", [[*RUN[0], "--twice"], RUN[1]]),
    ("setting-changed", f"{SETTINGS}.run", [RUN[1], RUN[0]]),
    ("setting-changed", f"{SETTINGS}.build", ["make", "{needs}"]),
    ("setting-changed", f"{SETTINGS}.verdict.passed", "."),
    ("setting-changed", f"{SETTINGS}.reuse", True),
    ("setting-changed", f"{SETTINGS}.devices.0.environment", {"FAST": 1}),
    ("setting-changed", "backends.command.run_timeout", 1),
    ("setting-changed", "backends.command.driver", "installed-elsewhere"),
    ("setting-changed", "axes.dtype.values.fp16.tolerance", 10),
    ("setting-changed", "tiers.daily.budget", 41),
    ("setting-changed", "tiers.release.budget", 1),
    ("setting-changed", "tiers.smoke", {"method": "all"}),
    ("setting-changed", "weights.mul", 0.4),
    ("setting-changed", "irrelevant", ["!notes/sizes.txt"]),
    ("setting-changed", "irrelevant", ["notes/**", "!notes/sizes.txt", "!README.md"]),
    ("derived-value-changed", "spaces.main.derive.repeats", "0"),
    ("targets-replaced", "spaces.linted.params", {"level": [1]}),
    ("targets-replaced", "rules.not-both.require", "unroll > 1 or not fused"),
    ("known-failure-narrowed", "known_failures.slow", DELETE),
    ("known-gap-removed", "known_gaps.unlinted", DELETE),
    ("expectation-added", f"{VECTOR}.max_spills", 3),
    ("expectation-changed", f"{VECTOR}.contains", "v_"),
    ("problem-added", "spaces.main.problems", [*PROBLEMS, {"sizes": {"n": 1000}}]),
    ("problem-resized", "spaces.main.problems.1.sizes.n", "8 * unroll + 1"),
    ("problem-resized", "spaces.main.problems.2.search.steps", [1, 4, 3]),
    ("value-held-off", "ops.mul.dtype", ["fp16", "fp32", "fp8"]),
    ("warning-accepted", "accepted_warnings", [{"check": "weights-sum", "reason": "r"}]),
]

NO_CHANGE = [
    ("rules.not-both.require", "not (fused and unroll == 4)"),
    ("rules.not-both.reason", "Reworded."),
    ("notes.wide.text", "Reworded."),
    ("notes.narrow.only", [{"dtype": "fp32"}, {"dtype": "fp16"}]),
    ("known_failures.slow.reason", "Reworded."),
    ("known_failures.slow.when", "unroll > 3"),
    ("known_gaps.unlinted.cells", [{"op": "mul", "dtype": "fp16"}, {"op": "mul", "dtype": "fp32"}]),
    (f"{VECTOR}.when", "unroll in (4, 3, 2)"),
    (f"{VECTOR}.reason", "Reworded."),
    (f"{SETTINGS}.devices", [{"arch": "gfx942"}, {"arch": "gfx90a"}]),
    ("backends.lint.settings.build", [["lint"]]),
    ("spaces.main.derive.repeats", "(2*unroll)"),
    ("spaces.main.problems.0.sizes.n", "unroll * 4 * 2"),
    ("spaces.main.problems.2.case.loop", "steps"),
    ("spaces.main.params.unroll", {"min": 1, "max": 4}),
    ("tiers.daily.verify", ["gfx942", "gfx90a"]),
]


def edited(*edits, start=ROOT):
    """A copy of `start` with each (key path, value) applied."""
    document = copy.deepcopy(start)
    for path, value in edits:
        *parents, last = path.split(".")
        node = document
        for key in parents:
            node = node[int(key)] if isinstance(node, list) else node[key]
        if value is DELETE:
            del node[last]
        else:
            node[last] = copy.deepcopy(value)
    return document


def write(root, document):
    sections = dict(document)
    weights, tiers = sections.pop("weights"), sections.pop("tiers")
    (write_root(root, **sections) / "sampling").mkdir()
    (root / "sampling" / "op_weights.json").write_text(json.dumps({"weights": weights}))
    (root / "sampling" / "tiers.yaml").write_text(yaml.safe_dump({"format": 1, "tiers": tiers}))
    return root


@pytest.fixture
def diff(cli, tmp_path):
    """Runs `diff` from `base` to `head`, which are documents like `ROOT`."""
    numbers = itertools.count()

    def run(head, base=ROOT, *options):
        folder = tmp_path / str(next(numbers))
        sides = write(folder / "base", base), write(folder / "head", head)
        result = cli("diff", *sides, *(options or ["--format", "json"]))
        assert result.stderr == ""
        return result

    return run


def kinds(result, section):
    return {record["kind"] for record in json.loads(result.stdout)[section]}


def messages(result, section):
    return [record["message"] for record in json.loads(result.stdout)[section]]


@pytest.mark.parametrize(("kind", "path", "value"), WEAKENING)
def test_a_weakening_edit_fails(diff, kind, path, value):
    result = diff(edited((path, value)))
    assert kind in kinds(result, "weakened")
    assert result.exit_code == 1


@pytest.mark.parametrize(("kind", "path", "value"), FOR_REVIEW)
def test_an_edit_that_cannot_be_judged_is_listed_and_passes(diff, kind, path, value):
    result = diff(edited((path, value)))
    assert kinds(result, "to_review") == {kind}
    assert json.loads(result.stdout)["verdict"].startswith("No coverage lost: ")
    assert result.exit_code == 0


def test_rewording_and_rewriting_change_nothing(diff):
    assert json.loads(diff(edited(*NO_CHANGE)).stdout)["verdict"] == "No change in coverage."


def test_renaming_and_splitting_entries_changes_nothing(diff):
    slow, vector = ROOT["known_failures"]["slow"], ROOT["spaces"]["main"]["expect"]["vector"]
    head = edited(
        (
            "known_failures",
            {dtype: slow | {"cells": {"op": "mul", "dtype": dtype}} for dtype in ("fp16", "fp32")},
        ),
        (
            "spaces.main.expect",
            {"two": vector | {"when": "unroll == 2"}, "more": vector | {"when": "unroll > 2"}},
        ),
        ("spaces.main.problems", PROBLEMS[::-1]),
        ("spaces.main.settings", {"run": RUN}),
        (f"{SETTINGS}.run", DELETE),
        ("rules", {"renamed": ROOT["rules"]["not-both"]}),
        ("spaces.main.rules", ["renamed"]),
    )
    assert json.loads(diff(head).stdout)["verdict"] == "No change in coverage."


@pytest.mark.parametrize("seed", range(40))
def test_no_harmless_edits_hide_a_weakening_one(diff, seed):
    rng = random.Random(seed)
    kind, path, value = rng.choice(WEAKENING)
    # These are the parts of a root whose edits can undo each other.
    parts = [
        "known_failures",
        "tables",
        "spaces.main.problems",
        "rules",
        VECTOR,
        SETTINGS,
        "tiers",
        "weights",
        "known_gaps",
    ]
    touched = [part for part in parts if path.startswith(part)]
    if path.startswith(("known_failures", "tables", "spaces.main.settings")):
        touched += ["known_failures", "rules", SETTINGS]
    others = NO_CHANGE + [row[1:] for row in FOR_REVIEW]
    noise = {}
    for other_path, other_value in rng.sample(others, 10):
        part = next((part for part in parts if other_path.startswith(part)), other_path)
        if part not in touched:
            noise[part] = other_path, other_value
    result = diff(edited(*noise.values(), (path, value)))
    assert kind in kinds(result, "weakened")
    assert result.exit_code == 1


CONDITIONS = [
    "true",
    "fused",
    "not fused",
    "unroll > 2",
    "unroll == 2",
    "unroll % 2 == 1 and gfx == 'gfx942'",
    "dtype == 'fp16' or unroll == 1",
]
STATUSES, SIGNATURES = ["wrong", "crashed"], ["wrong: off by #", "crashed: SIGSEGV"]


def random_root(rng):
    failures, expectations = {}, {}
    for name in rng.sample("abcd", rng.randrange(4)):
        failures[name] = {
            "cells": rng.choice([{"op": "add"}, {"dtype": "fp32"}, {"op": ["add", "mul"]}]),
            "backend": "command",
            "when": rng.choice(CONDITIONS),
            "status": rng.sample(STATUSES, rng.randint(1, 2)),
            "signature": rng.sample(SIGNATURES, rng.randint(0, 2)),
            "reason": "r",
        }
    for name in rng.sample("abc", rng.randrange(3)):
        expectations[name] = {"when": rng.choice(CONDITIONS), "max_spills": rng.randrange(3), "reason": "r"}
    problems = [{"sizes": {"n": 1}}]
    for _ in range(2):
        size = rng.choice(["unroll", "steps", "steps * unroll", "2"])
        problems.append(
            {
                "sizes": {"n": size},
                "when": rng.choice(CONDITIONS),
                "search": {"steps": [1, rng.randint(1, 3)]},
            }
        )
    return edited(
        ("known_failures", failures), ("spaces.main.expect", expectations), ("spaces.main.problems", problems)
    )


def what_each_target_faces(root):
    """By target id, from the jobs that a run would get: its excused failures, spill limit and problems."""
    project = Project.open(root)
    work = make_jobs(project.resolver("command"), project.targets("command"))
    faced = {}
    for job in work.jobs:
        excused = set()
        for failure in work.known_failures.get(job.target.id, ()):
            excused.update(
                itertools.product(failure.statuses, failure.signatures or [*SIGNATURES, "another"])
            )
        spills = min((expectation.max_spills for expectation in job.expectations), default=99)
        faced[job.target.id] = excused, spills, len(job.problems)
    return faced


@pytest.mark.parametrize("seed", range(40))
def test_the_losses_are_those_that_the_jobs_of_every_target_show(tmp_path, seed):
    rng = random.Random(seed)
    base, head = write(tmp_path / "base", random_root(rng)), write(tmp_path / "head", random_root(rng))
    after = what_each_target_faces(head)
    quarantined, widened, more_spills, fewer_problems = 0, False, False, False
    for target, (old_excused, old_spills, old_problems) in what_each_target_faces(base).items():
        new_excused, new_spills, new_problems = after[target]
        quarantined += bool(new_excused and not old_excused)
        widened |= bool(old_excused and new_excused - old_excused)
        more_spills |= new_spills > old_spills
        fewer_problems |= new_problems < old_problems

    difference = Project.open(head).diff(base)
    found = {edit.kind.code for edit in difference.weakened}
    assert difference.quarantined_targets == quarantined
    assert ("known-failure-widened" in found) == widened
    assert any(kind.startswith("expectation-") for kind in found) == more_spills
    assert ("problem-removed" in found) == fewer_problems


def test_a_loss_in_each_format(diff):
    head = edited(
        ("known_failures.new", {"when": "unroll >= 3", "reason": "r"}),
        ("tiers.daily.budget", {"command": 8, "lint": 40}),
    )
    verdict = "Coverage lost: 20 targets newly quarantined, 2 edits weakening the tests."
    text = diff(head, ROOT, "--format", "text").stdout
    assert text.startswith(f"{verdict}\n")
    assert "— back end command, 20 targets in 8 cells of add, mul\n" in text
    assert "- the budget of tier daily falls from 40 to 8 — back end command\n" in text
    assert "### Weaker testing: 3 edits\n" in diff(head, ROOT, "--format", "markdown").stdout
    assert json.loads(diff(head).stdout)["weakened"][-1] == {
        "kind": "budget-lowered",
        "subject": "daily",
        "before": 40,
        "after": 8,
        "backend": "command",
        "ops": [],
        "cells": 0,
        "targets": None,
        "location": None,
        "message": "the budget of tier daily falls from 40 to 8",
    }
    assert diff(head, ROOT, "--allow-loss").exit_code == 0


def test_a_command_stays_text_in_a_comment(diff):
    word = "<img>*a*|`b`[c](d){subject}"
    comment = diff(edited((f"{SETTINGS}.verdict.skipped", word)), ROOT, "--format", "markdown").stdout
    *_, item = [token for token in MarkdownIt().parse(comment) if token.type == "inline"]
    [child] = item.children
    assert f"matches {word} now" in child.content


def test_an_op_leaves_the_daily_run_when_the_first_weights_omit_it(diff):
    result = diff(edited(("weights", {"add": 1})), edited(("weights", {})))
    assert messages(result, "weakened") == ["mul leaves the daily run"]


def test_a_removed_back_end(diff):
    head = edited(("backends.lint", DELETE), ("spaces.linted", DELETE), ("known_gaps", DELETE))
    assert messages(diff(head), "weakened") == ["back end lint is removed"]


def test_an_axis_that_stops_naming_the_device(diff):
    base = edited(("tiers.daily.verify", DELETE))
    assert kinds(diff(edited(("axes.gfx.device", DELETE), start=base), base), "weakened") == {
        "device-axis-removed"
    }


def test_a_constraint_that_changes_under_the_same_text(diff):
    constraint = (
        ("notes.narrow.only.dtype", ["fp16", "fp32", "fp8"]),
        ("ops.mul.dtype", ["fp16", "fp32", "fp8"]),
    )
    assert messages(diff(edited(*constraint)), "to_review") == [
        "the constraint of note narrow changes, but its text does not"
    ]
    assert messages(diff(edited(*constraint, ("notes.narrow.text", "Three types."))), "to_review") == []


def test_a_new_op_that_nothing_tests(diff):
    result = diff(
        edited(("ops.sub", {"dtype": "fp16", "notes": ["narrow"]}), ("spaces.linted.ops", ["add", "sub"]))
    )
    assert messages(result, "to_review") == [
        "the new op sub has no space, so nothing builds it",
        "the new op sub has no weight, so no daily run tests it",
    ]
    assert result.exit_code == 0


def test_a_new_cell_is_a_loss_only_where_a_new_entry_quarantines_it(diff):
    added = ("ops.add.dtype", ["fp16", "fp32", "fp8"])
    failure = ("known_failures.fp8", {"cells": {"dtype": "fp8"}, "backend": "command", "reason": "r"})
    assert json.loads(diff(edited(added, failure)).stdout)["quarantined_targets"] == 14
    assert diff(edited(added, failure), edited(failure)).exit_code == 0


def test_an_old_entry_that_reads_a_removed_parameter_excuses_nothing(diff):
    base = edited(("known_failures.slow.when", "fused"))
    head = edited(
        ("spaces.main.params.fused", DELETE),
        ("rules.not-both.require", "true"),
        ("known_failures.slow.when", "true"),
    )
    assert json.loads(diff(head, base).stdout)["quarantined_targets"] == 16


def test_problems_are_compared_across_a_removed_parameter(diff):
    base = edited(
        ("spaces.linted.params", {"size": [8, 16]}),
        ("spaces.linted.problems", [{"sizes": {"n": "size"}}, {"sizes": {"n": 1}}]),
    )
    head = edited(("spaces.linted.problems", [{"sizes": {"n": 8}}]))
    assert messages(diff(head, base), "weakened") == [
        "the problem {n: 1} no longer runs on some or all targets"
    ]


def test_problems_that_read_too_many_combinations_are_never_called_unchanged(diff):
    side = {"min": 1, "max": 200}
    search = {"steps": {"min": 1, "max": 100}}
    problem = {"sizes": {"n": "rows * columns"}, "search": search, "when": "steps == 1"}
    base = edited(
        ("spaces.linted.params", {"rows": side, "columns": side}), ("spaces.linted.problems", [problem])
    )
    head = edited(("spaces.linted.problems.0.when", "steps == 1 and rows * columns > 1"), start=base)
    assert kinds(diff(head, base), "to_review") == {"problems-sampled"}


def renamed(aliases):
    head = json.loads(json.dumps(ROOT).replace('"add"', '"plus"'))
    return edited(("ops.plus.aliases", aliases), start=head)


def test_only_an_alias_makes_a_rename(diff):
    assert json.loads(diff(renamed([])).stdout)["ops"] == {
        "added": ["plus"],
        "removed": ["add"],
        "renamed": {},
    }
    assert diff(renamed([])).exit_code == 1
    assert json.loads(diff(renamed(["add"])).stdout)["verdict"] == "No coverage lost: 1 op renamed."


def test_a_rename_hides_no_weakening(diff):
    head = edited(("spaces.main.problems", PROBLEMS[1:]), start=renamed(["add"]))
    [record] = json.loads(diff(head).stdout)["weakened"]
    assert record["ops"] == ["mul", "plus"]


def test_weakening_the_bundled_matrix(cli, bundled, monkeypatch):
    monkeypatch.delenv("GITHUB_BASE_REF", raising=False)
    commit_all(bundled)
    edit(bundled / "sampling" / "tiers.yaml", "ck: 8000", "ck: 8")
    edit(bundled / "matrix" / "triton" / "gemm.yaml", "when: steps <= num_stages", "when: steps < num_stages")
    assert messages(cli("diff", "--format", "json", root=bundled), "weakened") == [
        "some or all targets no longer reach the problem case loop=fills the pipeline",
        "some or all targets no longer reach the problem case loop=one step",
        "the budget of tier daily falls from 8,000 to 8",
    ]


SUITE = {
    "test_add.py::test_sizes": [("fp16", 1), ("fp16", 2), ("fp16", 3), ("fp32", 1), ("fp32", 2)],
    "test_add.py::test_empty": [("fp16", None)],
}


@pytest.fixture
def suite_diff(cli, tmp_path):
    """From `SUITE` to other saved cases, each a dtype and perhaps a size, and further sections."""

    def write_suite(name, tests, **sections):
        root = write_root(tmp_path / name, backends={"pytest": {"suite": {"axes": ["dtype"]}}}, **sections)
        cases = []
        for test, points in tests.items():
            for dtype, size in points:
                params = {"dtype": dtype} if size is None else {"dtype": dtype, "size": size}
                cases.append(Case(test, params, (f"{dtype}-{size}",)))
        (root / "matrix" / "pytest.cases.json").write_text(dump_cases(cases))
        return root

    def run(tests, **sections):
        return cli(
            "diff", write_suite("base", SUITE), write_suite("head", tests, **sections), "--format", "json"
        )

    return run


def test_a_suite_that_loses_a_case_but_no_value(suite_diff):
    result = suite_diff(SUITE | {"test_add.py::test_sizes": SUITE["test_add.py::test_sizes"][:-1]})
    assert messages(result, "weakened") == ["the test test_add.py::test_sizes loses cases"]
    assert json.loads(result.stdout)["targets"] == [
        {"backend": "pytest", "op": "add", "before": 6, "after": 5, "causes": ["the suite's cases"]}
    ]


def test_a_case_with_another_value_is_for_review(suite_diff):
    result = suite_diff(
        SUITE | {"test_add.py::test_sizes": [*SUITE["test_add.py::test_sizes"][:-1], ("fp32", 9)]}
    )
    [record] = json.loads(result.stdout)["to_review"]
    assert record["kind"] == "targets-replaced"
    assert record["cells"] == 1
    assert result.exit_code == 0


def test_a_case_that_lacks_the_parameter_is_not_counted_as_quarantined(suite_diff):
    result = suite_diff(SUITE, known_failures={"large": {"when": "size > 1", "reason": "r"}})
    assert json.loads(result.stdout)["quarantined_targets"] == 3


def test_the_docs_list_every_kind():
    page = (REPO / "docs" / "review.md").read_text("utf-8")
    assert [kind.code for kind in EditKind if f"`{kind.code}`" not in page] == []
