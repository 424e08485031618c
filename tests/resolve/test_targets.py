import gc
import itertools
import json
import random
import tracemalloc

import pytest

from ck_matrix import InputError, Project
from tests.helpers import REPO, add, edit, write_root
from tests.sample.spaces import flags, project_of

GFX = ("gfx90a", "gfx942", "gfx950", "gfx1201")
_ = None
# What CK's validity rules give: op, dtypes, layouts, counts by gfx for its default config and for its CI one.
COUNTS = [
    ("gemm_universal", "fp16", "rcr rrr", (2384, 2384, 4752, 480), (16, 16, 16, 0)),
    ("gemm_universal", "fp16", "ccr crr", (1920, 1920, 3680, 376), (16, 16, 16, 0)),
    ("gemm_universal", "fp8", "rcr rrr", (1752, 4272, 8076, _), (16, 16, 16, _)),
    # CK lists twice as many for these three, but its persistent instances are the plain kernels again.
    ("gemm_multi_d", "fp16", "rcrr", (1192, 1192, 2376, _), (0, 0, 0, _)),
    ("batched_contraction", "fp16", "rcr", (1192, 1192, 2376, _), (0, 0, 0, _)),
    ("gemm_multi_abd", "fp16", "rcrr", (1192, 1192, 2376, 240), (0, 0, 0, 0)),
    ("batched_gemm", "fp16", "rcr", _, (8, 8, 8, 0)),
    ("grouped_gemm", "fp16", "rcr", _, (_, 16, 16, _)),
    ("gemm_preshuffle", "fp8", "rcr", _, (0, 4, 4, _)),
    ("gemm_preshuffle", "fp16", "rcr", _, (4, 4, 4, _)),
    ("gemm_streamk", "fp16", "rcr", (1080, 1080, _, _), _),
    ("gemm_aquant", "fp8", "rcr", (_, 516, 744, _), (_, 6, 6, _)),
    ("gemm_bquant", "fp8", "rcr", (140, 344, 496, _), (0, 4, 4, _)),
    ("gemm_bquant", "fp8", "rrr", (70, 172, 248, _), (0, 2, 2, _)),
    ("gemm_abquant", "fp8", "rcr", (_, 688, 992, _), (_, 8, 8, _)),
    ("gemm_rowcolquant", "fp8", "rcr", (_, 148, 150, 90), (_, 1, 1, _)),
    ("gemm_tensor_quant", "fp8", "rcr", (0, 58, 72, 0), _),
    ("grouped_gemm_rowcolquant", "fp8", "rcr", (_, 148, 150, 90), (_, 0, 0, 0)),
    ("grouped_gemm_tensorquant", "fp8", "rcr", (_, 148, 150, 90), (_, 0, 0, 0)),
    ("mx_gemm", "fp4 fp8", "rcr", (_, _, 144, _), (_, _, 2, _)),
]


@pytest.fixture(scope="module")
def project():
    return Project.open(REPO)


def assert_counts(project, op, dtypes, layouts, expected, config=None):
    wanted = {gfx: count for gfx, count in zip(GFX, expected, strict=True) if count is not None}
    for dtype, layout in itertools.product(dtypes.split(), layouts.split()):
        counts = project.count("ck", {"op": op, "dtype": dtype, "layout": layout, "gfx": wanted}, config)
        assert {cell.get("gfx"): count for cell, count in counts.items()} == wanted


@pytest.mark.parametrize("row", [row for row in COUNTS if row[3]], ids=str)
def test_cks_counts(project, row):
    assert_counts(project, *row[:4])


@pytest.mark.parametrize("row", COUNTS, ids=str)
def test_cks_counts_with_its_own_configs(project, reference, row):
    for expected, name in zip(row[3:], ("default_config.json", "default_ci_config.json"), strict=True):
        if expected:
            assert_counts(project, *row[:3], expected, reference / "upstream" / row[0] / name)


def test_the_spaces_have_exactly_the_targets_of_cks_default_configs(project, reference):
    for config in reference.glob("upstream/*/default_config.json"):
        where = {
            "op": config.parent.name,
            "gfx": "950" if config.parent.name == "mx_gemm" else "942",
            "layout": "rcr",
        }
        assert list(project.targets("ck", where)) == list(project.targets("ck", where, config))


def test_count_prints_one_integer_and_zero_is_a_finding(cli):
    words = ["targets", "--backend", "ck", "--count", "--op", "mx_gemm", "--dtype", "fp4"]
    some, none = cli(*words, root=REPO), cli(*words, "--gfx", "942", root=REPO)
    assert some.exit_code == 0
    assert some.stdout == "144\n"
    assert none.exit_code == 1
    assert none.stdout == "0\n"
    assert "mx_gemm fp4 gfx942 rcr" in some.stderr


def test_every_triton_cell_has_100_targets_and_own_drivers_have_one(project):
    assert min(project.count().values()) >= 100
    assert set(project.count("ck", {"op": ["fmha", "multi_reduce2d"], "gfx": ["942", "950"]}).values()) == {1}


def random_rule(rng, names):
    a, b, c = (rng.choice(names) for _ in range(3))
    return rng.choice(
        [
            f"{a} * {b} <= {rng.randrange(4, 60)}",
            f"({a} + {b} + {c}) % {rng.randrange(2, 5)} != 0",
            f"{a} != {rng.randrange(8)} or {b} > size.n",
            f"({a}, {b}) not in [(1, 1), (2, 3), (0, 4)]",
            f"{a} == 0 or {b} % {a} == 0",
            f"size == 'big' or {a} > 1",
            "size.n > 1",
        ]
    )


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_a_plain_loop_on_random_spaces(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("ck_matrix.resolve.join._PIECE", 16)
    monkeypatch.setattr("ck_matrix.resolve.join._WIDEST_STEP", 8)
    rng = random.Random(seed)
    params = {f"p{n}": rng.sample(range(8), rng.randrange(1, 6)) for n in range(rng.randrange(1, 7))}
    rules = {
        f"r{n}": {"require": random_rule(rng, list(params)), "reason": "r"} for n in range(rng.randrange(5))
    }
    project = Project.open(
        write_root(
            tmp_path,
            axes={"size": {"values": {"small": {"n": 1}, "big": {"n": 3}}}},
            ops={"op": {"size": ["small", "big"]}},
            backends={"command": {}},
            rules=rules,
            spaces={"s": {"ops": ["op"], "params": params, "rules": list(rules)}},
        )
    )
    for size, n in [("small", 1), ("big", 3)]:
        text = (
            " and ".join(f"({rule['require']})" for rule in rules.values()).replace("size.n", str(n))
            or "True"
        )
        points = [dict(zip(params, values, strict=True)) for values in itertools.product(*params.values())]
        expected = sorted(tuple(point.values()) for point in points if eval(text, {"size": size, **point}))
        assert (
            sorted(tuple(target.params.values()) for target in project.targets(where={"size": size}))
            == expected
        )
        assert list(project.count(where={"size": size}).values()) == [len(expected)]


@pytest.mark.parametrize("order", ["guard, use", "use, guard"])
def test_one_rule_can_guard_another_in_either_order(tiny, order):
    rules = "rules: {guard: {require: p * q != 0, reason: r}, use: {require: 4 // p > 1, reason: r}}"
    add(
        tiny,
        f"{rules}\nops: {{o: }}\nspaces: {{s: {{ops: o, params: {{p: [0, 1, 4], q: 1}}, rules: [{order}]}}}}",
    )
    assert [target.id for target in Project.open(tiny).targets(where={"op": "o"})] == ["command:o:p=1,q=1"]


def test_a_parameters_attributes_come_from_the_table_of_its_name(tiny):
    add(tiny, "tables: {unroll: {1: {cost: 1}, 2: {cost: 9}, 4: {cost: 2}}, top: {cost: 5}}")
    edit(tiny / "matrix" / "matrix.yaml", "lanes * precision.bits <= 256", "unroll.cost < top.cost")
    assert {target.params["unroll"] for target in Project.open(tiny).targets()} == {1, 4}


def test_ids_outlive_reordering_and_growth(cli, tiny):
    before = set(cli("targets", root=tiny).stdout.split())
    assert "command:sum:forward:single:lanes=2,unroll=4" in before
    edit(
        tiny / "matrix" / "matrix.yaml",
        "lanes: [1, 2, 4, 8]",
        "added: {values: [a, b], default: a}\n      lanes: [8, 4, 2, 1]",
    )
    records = [
        json.loads(line) for line in cli("targets", "--format", "jsonl", root=tiny).stdout.splitlines()
    ]
    assert {record["id"] for record in records if record["params"]["added"] == "a"} == before
    assert list(records[0]) == ["id", "op", "precision", "order", "params"]


def test_too_many_points_of_one_wide_comparison_are_counted_but_not_listed(tmp_path, monkeypatch):
    monkeypatch.setattr("ck_matrix.resolve.solve.MAX_TABLE_ROWS", 5)
    project = project_of(tmp_path, flags(24), " + ".join(flags(24)) + " < 2")
    assert sum(project.count().values()) == 25
    with pytest.raises(InputError, match="one comparison names 24 parameters with 16,777,216 combinations"):
        project.sample()


def test_counting_frees_each_piece_without_waiting_for_the_garbage_collector(tmp_path):
    rules = {"r": {"require": "(a * b + c * d + e * f + g) % 7 == 0", "reason": "r"}}
    space = {
        "ops": ["o"],
        "params": {name: list(range(14 if name == "g" else 10)) for name in "abcdefg"},
        "rules": ["r"],
    }
    write_root(tmp_path, ops={"o": {}}, backends={"b": {}}, rules=rules, spaces={"s": space})
    project = Project.open(tmp_path)
    gc.disable()
    tracemalloc.start()
    try:
        assert list(project.count().values()) == [2_000_000]
        assert tracemalloc.get_traced_memory()[1] < 50e6  # one array over the whole space is 112 MB
    finally:
        tracemalloc.stop()
        gc.enable()


class TestConfig:
    def count(self, cli, tmp_path, config, *words):
        (tmp_path / "config.json").write_text(json.dumps(config, indent=1))
        return cli(
            "targets", "--backend", "ck", "--config", tmp_path / "config.json", "--count", *words, root=REPO
        )

    def test_listed_tiles_bypass_the_tile_rules_in_their_own_cell(self, cli, tmp_path):
        names = [f"{part}_{side}" for part in ("tile", "warp", "warp_tile") for side in "mnk"]
        config = {"tile_configs": {"fp16": {"rcr": [dict.fromkeys(names, 512), dict.fromkeys(names, 7)]}}}
        words = ["--op", "gemm_streamk", "--gfx", "942", "--dtype", "fp16", "--layout"]
        assert self.count(cli, tmp_path, config, *words, "rcr").stdout == "6\n"  # 2 tiles, 3 strategies
        assert self.count(cli, tmp_path, config, *words, "rrr").stdout == "540\n"

    def test_numbers_and_booleans_in_other_spellings(self, project, tmp_path):
        lists = [
            {"tile_m": [64, 128], "persistent": [False]},
            {"tile_m": ["64", 128.0], "persistent": ["False"]},
        ]
        for number, config in enumerate(lists):
            (tmp_path / f"{number}.json").write_text(json.dumps(config))
        first, second = (
            list(project.targets("ck", {"op": "gemm_multi_abd"}, tmp_path / f"{n}.json")) for n in (0, 1)
        )
        assert first == second != []

    def test_values_win_over_a_range_and_exclude_is_ignored(self, cli, tmp_path):
        tile = {"values": [64], "min": 64, "max": 256, "step": 64, "exclude": [64]}
        config = {"tile_config": dict.fromkeys(["tile_m", "tile_n", "tile_k"], tile)}
        assert self.count(cli, tmp_path, config, "--op", "batched_gemm", "--gfx", "1201").stdout == "16\n"

    @pytest.mark.parametrize(
        ("config", "message"),
        [
            (
                {"t": {"tile_m": [64], "tile_nn": [64]}},
                ":6: t.tile_nn: unknown parameter 'tile_nn'; did you mean 'tile_n'?",
            ),
            (
                {"t": {"tile_m": {"min": "a", "max": 4}}},
                ":4: t.tile_m.min: expected a whole number, found 'a'",
            ),
            ({"t": {"x": [{"tile_m": 1}, {"tile_n": 1}]}}, "each entry of this list must have the same keys"),
            ([1], "config.json: no key here names a parameter of this back end"),
        ],
    )
    def test_faults(self, cli, tmp_path, config, message):
        result = self.count(cli, tmp_path, config)
        assert result.exit_code == 2
        assert message in result.stderr
