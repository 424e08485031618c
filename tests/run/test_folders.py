"""A run replaces only what it wrote, and damage to what it wrote gets a clear error."""

import json
import os
import random

import pytest

from ck_matrix import InputError, Plan, Project, Results, RunOptions
from ck_matrix.model.records import RUN_FILES
from tests.helpers import edit
from tests.run.roots import cut_journal, run_all, script_root


@pytest.mark.parametrize("name", RUN_FILES)
def test_a_foreign_file_stops_the_run_and_stays(root, night, name):
    night.mkdir()
    (night / name).write_text('{"mine": true}\n')
    with pytest.raises(InputError, match=f"{name}: would be replaced, and is not from an earlier run"):
        run_all(script_root(root))
    assert {path.name: path.read_text() for path in night.iterdir()} == {name: '{"mine": true}\n'}


def test_a_foreign_file_stops_a_merge_too(root, night, tmp_path):
    run_all(script_root(root))
    (tmp_path / "summary.md").write_text("Mine.\n")
    with pytest.raises(InputError, match="would be replaced"):
        Project.open(root).merge([night], tmp_path)


def test_earlier_runs_are_set_aside_whole_and_other_files_stay(root, night):
    runs = [run_all(script_root(root))]
    (night / "notes.txt").write_text("Mine.\n")
    runs += [run_all(root), run_all(root)]
    assert [Results.load(night / name) for name in ("earlier/run-1", "earlier/run-2", ".")] == runs
    assert (night / "notes.txt").read_text() == "Mine.\n"


def test_merging_into_a_shards_folder_keeps_that_shard(root, night, tmp_path):
    shard = run_all(script_root(root, targets=2), shard=(1, 2))
    run_all(root, tmp_path / "second", shard=(2, 2))
    assert Project.open(root).merge([night, tmp_path / "second"], night).counts == {"passed": 2}
    assert Results.load(night / "earlier" / "run-1") == shard


def test_runs_that_start_together_get_their_own_folders(root, processes):
    script_root(root)
    runs = [processes.start("--root", root, "daily") for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert len(list((root / "reports" / "runs").glob("*-daily-*/results.json"))) == 3


def test_the_cache_deletes_nothing_of_others(root, tmp_path, monkeypatch):
    cache = tmp_path / "data"
    files = [cache / "scratch" / "thesis" / "data.csv", cache / "builds-2" / "mine" / "old" / "data.csv"]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text("precious")
        for path in (file, file.parent, file.parent.parent):
            os.utime(path, (0, 0))
    monkeypatch.setenv("CK_MATRIX_CACHE_GIB", "1e-9")
    assert run_all(script_root(root, build=["true"], reuse=True), cache=cache).ok
    assert [file.read_text() for file in files] == ["precious", "precious"]


# Below a file nothing can be made, even by the superuser, whom a folder's mode would not stop.


def test_a_root_that_cannot_be_written_stops_nothing(cli, root, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (script_root(root) / "reports").touch()
    result = cli("daily", root=root)
    assert result.exit_code == 0
    (folder,) = tmp_path.glob("ck-matrix-*-daily-*")
    assert f"The reports are in {folder}" in result.stderr


def test_a_cache_that_cannot_be_written_stops_nothing(root, caplog):
    assert run_all(script_root(root, build=["true"], reuse=True), cache=root / "k.sh" / "cache").ok
    assert "The build cache is not used" in caplog.text


def test_a_cache_that_is_not_needed_is_not_made(root, tmp_path):
    run_all(script_root(root, build=["true"]), cache=tmp_path / "cache")
    assert not (tmp_path / "cache").exists()


def test_a_value_of_the_wrong_type_is_named(cli, root, night, tmp_path):
    run_all(script_root(root))
    edit(night / "results.json", '"build_seconds": 0.0', '"build_seconds": "x"')
    result = cli("merge", night, "--out", tmp_path / "all", root=root)
    assert result.exit_code == 2
    assert result.stderr.endswith("in 'results': Expected `float`, got `str` - at `$.build_seconds`\n")


def test_a_day_that_is_none_is_named(root, night):
    run_all(script_root(root))
    edit(night / "plan.json", '"complete_by": null', '"complete_by": "soon"')
    with pytest.raises(InputError, match="not a plan file: in 'complete_by'"):
        Plan.load(night / "plan.json")


def test_a_shard_that_is_none_is_refused(root):
    with pytest.raises(InputError, match="the shard 0/0 is not I/N"):
        run_all(script_root(root), shard=(0, 0))


def test_half_a_last_line_is_what_a_crash_leaves(root, night):
    run_all(script_root(root, targets=2))
    cut_journal(night, results=1)
    with (night / "journal.jsonl").open("a") as journal:
        journal.write('{"id": "command:k')
    assert run_all(root, resume=True).counts == {"passed": 2}


@pytest.mark.parametrize("line", ["[]", "null", "{}", '{"id": 1}', "[" * 100_000], ids=range(5))
def test_a_damaged_line_of_the_journal_is_named(root, night, line):
    run_all(script_root(root))
    cut_journal(night, results=1)
    with (night / "journal.jsonl").open("a") as journal:
        journal.write(f"{line}\n")
    with pytest.raises(InputError, match=r"journal\.jsonl:3: this line is damaged"):
        Project.open(root).resume(night)


def places_in(value):
    """Each container within a JSON value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def test_no_damaged_value_gives_a_traceback(cli, root, night, tmp_path):
    run_all(script_root(root, "exit $(($1 - 1))", targets=2))
    rng = random.Random(0)
    originals = {name: (night / name).read_text() for name in ("plan.json", "results.json", "journal.jsonl")}
    for _ in range(int(os.environ.get("CK_MATRIX_TEST_CASES", "30"))):
        name = rng.choice(list(originals))
        texts = originals[name].splitlines() if name == "journal.jsonl" else [originals[name]]
        documents = list(map(json.loads, texts))
        container, key = rng.choice(list(places_in(documents)))
        container[key] = rng.choice(["x", "", -1, 0, 1e300, 10**30, None, [], [0, 0], {}, True])
        for other, text in originals.items():
            (night / other).write_text(text)
        (night / name).write_text("".join(f"{json.dumps(document)}\n" for document in documents))
        if name == "journal.jsonl":
            result = cli("run", "--out", night, "--resume", "--max-time", "0", root=root)
        else:
            result = cli("merge", night, "--out", tmp_path / "all", root=root)
        assert result.exit_code in (0, 1, 2)  # `cli` raises what would have been a traceback


def test_every_path_may_be_a_string(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script_root(root, build=["true"], reuse=True)
    project, options = Project.open("root"), RunOptions(cache="cache", history_file="history.db")
    project.sample("weekly").save("plan.json")
    results = project.run("plan.json", "first", options)
    assert results.plan_id == Plan.load("plan.json").id
    assert Results.load("first") == results
    assert project.resume("first", options).run_id == results.run_id
    assert project.merge(["first"], "merged", options).ok
    assert project.daily(out="second", options=options).results[0].cached
    assert project.triage("second") == []
    assert (tmp_path / "history.db").is_file()


def test_daily_samples_renders_and_runs_and_resume_finds_that_run(root):
    project = Project.open(script_root(root, targets=3))
    stopped = project.daily(options=RunOptions(max_seconds=0), budget=2)
    assert stopped.counts == {"skipped": 2}
    assert project.stale_lines() == ""
    assert project.resume().counts == {"passed": 2}
