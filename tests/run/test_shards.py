from tests.helpers import commit_all, plant, results_of


def statuses(folder):
    return [(record["id"], record["status"]) for record in results_of(folder)]


def test_three_merged_shards_equal_a_local_run(cli, tiny, tmp_path):
    plant(tiny, "run", "case $id in *lanes=4*) echo mismatch; exit;; esac")
    cli("sample", "--budget", "20", "--out", tmp_path / "plan.json", root=tiny)
    cli("run", tmp_path / "plan.json", "--out", tmp_path / "whole", root=tiny)
    parts = [tmp_path / str(index) for index in (1, 2, 3)]
    for part in parts:
        cli("run", tmp_path / "plan.json", "--shard", f"{part.name}/3", "--out", part, root=tiny)
        assert {record["op"] for record in results_of(part)} == {"sum", "scan", "norm"}
    assert [len(results_of(part)) for part in parts] == [7, 7, 6]
    assert cli("merge", *reversed(parts), "--out", tmp_path / "merged", root=tiny).exit_code == 1
    assert statuses(tmp_path / "merged") == statuses(tmp_path / "whole")


def test_merge_refuses_what_does_not_make_one_run(cli, tiny, plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("run", plan, "--shard", "1/2", "--out", "a", root=tiny)
    cli("daily", "--seed", "5", "--shard", "2/2", "--out", "c", root=tiny)
    commit = commit_all(tiny)
    cli("run", plan, "--shard", "2/2", "--out", "d", root=tiny)
    for parts, message in {
        "a": "missing shards: 2/2",
        "aa": f"a and a overlap: both have {results_of(tmp_path / 'a')[0]['id']}",
        "ac": "c is a run of another plan than a",
        "ad": f"d tested commit {commit}, and a tested None",
    }.items():
        result = cli("merge", *parts, "--out", "merged", root=tiny)
        assert result.exit_code == 2
        assert result.stderr == f"error: {message}\n"


def test_a_shard_may_be_empty(cli, tiny, plan):
    assert cli("run", plan, "--shard", "13/13", root=tiny).exit_code == 0


def test_filtered_parts_merge_too(cli, tiny, plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        "3 targets with op=sum in shard 1/2: 3 passed"
        in cli("run", plan, "--op", "sum", "--shard", "1/2", "--out", "a", root=tiny).stdout
    )
    cli("run", plan, "--op", "sum", "--shard", "2/2", "--out", "b", root=tiny)
    cli("run", plan, "--op", "scan,norm", "--out", "c", root=tiny)
    assert "missing shards: op=sum 2/2" in cli("merge", *"ac", "--out", "all", root=tiny).stderr
    assert "no part has 6 of the plan's targets" in cli("merge", *"ab", "--out", "all", root=tiny).stderr
    assert cli("merge", *"abc", "--out", "all", root=tiny).stdout.endswith("12 targets: 12 passed.\n")
    assert (
        "no target of the plan has precision=half"
        in cli("run", plan, "--where", "precision=half", root=tiny).stderr
    )
