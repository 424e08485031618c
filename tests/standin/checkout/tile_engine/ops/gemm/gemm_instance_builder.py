"""Lists instances and writes their headers. It checks its arguments more strictly than CK's builders do."""

import itertools
import json
import re
import runpy
from pathlib import Path

is_valid = runpy.run_path(str(Path(__file__).with_name("gemm_validation_utils.py")))["is_valid"]

TILE = [f"{group}_{axis}" for group in ("tile", "warp", "warp_tile") for axis in "mnk"]
HEAD = ["pipeline", "epilogue", "scheduler"]
PADS = ["pad_m", "pad_n", "pad_k"]
TRAITS = {
    "batched_gemm": [*HEAD, *PADS],
    "gemm_streamk": [*HEAD, "reduction_strategy", *PADS, "persistent"],
    "gemm_aquant": [*HEAD, *PADS, "a_preshuffle_quant"],
    "gemm_bquant": [*HEAD, *PADS, "b_preshuffle_quant"],
    "gemm_abquant": [*HEAD, *PADS, "a_preshuffle_quant", "b_preshuffle_quant", "group_size_n"],
}
SWITCHES = {
    "persistent": "UsePersistentKernel",
    "a_preshuffle_quant": "APreshuffleQuant",
    "b_preshuffle_quant": "BPreshuffleQuant",
}
# As in CK, these list persistent instances, and write the plain kernel for them.
NEVER_PERSISTENT = ("batched_contraction", "gemm_multi_d", "gemm_multi_abd")
FORMS = {
    "pipeline": "mem|compv3|compv4|preshufflev2|comp_async",
    "epilogue": "default|cshuffle",
    "scheduler": "default|intrawave|interwave",
    "reduction_strategy": "atomic|linear|tree",
    "group_size_n": r"gsn\d+",
}


def main(op, parser):
    parser.add_argument(
        "--gpu_targets" if op == "gemm_streamk" else "--gpu_target", dest="gpu", required=True
    )
    parser.add_argument("--working_path", required=True, type=Path)
    parser.add_argument("--config_json", required=True, type=Path)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--list_kernels", action="store_true")
    action.add_argument("--gen_single", action="store_true")
    for flag in ("--kernel_name", "--tile_config", "--trait_combo"):
        parser.add_argument(flag, default="")
    args = parser.parse_args()

    args.working_path.mkdir(parents=True, exist_ok=True)
    config = json.loads(args.config_json.read_text())
    traits = TRAITS.get(op, [*HEAD, *PADS, "persistent"])
    choices = {key: values(op, config, key) for key in (*TILE, *traits)}
    if args.list_kernels:
        list_kernels(op, args, config, choices)
    else:
        generate(op, args, config, traits, parser.error)


def values(op, config, key):
    if (op, key) == ("gemm_rowcolquant", "persistent"):
        return [False]
    if key == "group_size_n":
        entry = config.get(key, 1)
        return entry["values"] if isinstance(entry, dict) else [entry]
    entry = config["tile_config" if key in TILE else "trait_config"][key]
    return entry.get("values") or range(entry["min"], entry["max"] + 1, entry["step"])


def divides(tile):
    return all(tile[axis] % (tile[3 + axis] * tile[6 + axis]) == 0 for axis in range(3))


def list_kernels(op, args, config, choices):
    lines = []
    tiles = filter(divides, itertools.product(*(choices[key] for key in TILE)))
    rest = list(itertools.product(*(choices[key] for key in choices if key not in TILE)))
    for point in (tile + traits for tile in tiles for traits in rest):
        instance = dict(zip(choices, point, strict=True))
        if is_valid(op, args.datatype, args.layout, args.gpu, config, instance):
            tile = "{}x{}x{}_{}x{}x{}_{}x{}x{}".format(*point)
            traits = [
                f"gsn{value}" if key == "group_size_n" else str(value) for key, value in instance.items()
            ]
            # CK's first column is not always the name of the target, so this one never is.
            lines.append(f"kernel_{len(lines)}|{tile}|{'_'.join(traits[len(TILE) :])}\n")
    prefix = "gemm" if op == "gemm_streamk" else op
    (args.working_path / f"{prefix}_kernel_list.txt").write_text("".join(lines))
    (args.working_path / f"{prefix}_kernel_count.txt").write_text(str(len(lines)))


def repeats_oddly(tile):
    """CK's cshuffle epilogue is known to give wrong numbers for these."""
    repeats = [tile[axis] // (tile[3 + axis] * 32) for axis in (0, 1) if tile[6 + axis] == 32]
    return any(count > 1 and count % 2 for count in repeats)


def generate(op, args, config, traits, fail):
    form = "_".join(f"(?P<{key}>{FORMS.get(key, 'True|False')})" for key in traits)
    trait = re.fullmatch(form, args.trait_combo) or fail(f"--trait_combo is not {'_'.join(traits)}")
    tile = re.fullmatch(r"(\d+)x(\d+)x(\d+)(_\d+x\d+x\d+){2}", args.tile_config) or fail("bad --tile_config")
    stem = f"{args.datatype}_{args.layout}_{args.trait_combo}_{args.tile_config}"
    if args.kernel_name != (stem if op == "gemm_streamk" else f"{op}_{stem}"):
        fail("--kernel_name does not match the other arguments")

    # CK's gemm_multi_d builder takes every pad flag for false.
    pads = {axis: trait[f"pad_{axis}"] == "True" and op != "gemm_multi_d" for axis in "mnk"}
    lines = [
        f"// {json.dumps(vars(args), default=str)}",
        "#pragma once",
        '#include "ck_tile/core.hpp"',
        f'constexpr const char* KERNEL_NAME = "{op}_{stem}";',
        f'constexpr const char* LAYOUT = "{args.layout}";',
        f"constexpr int kBlockPerCu = {config.get('k_block_per_cu', 1)};",
        *(f"constexpr int Tile{axis} = {size};" for axis, size in zip("MNK", tile.groups(), strict=False)),
        *(f"constexpr bool kPad{axis.upper()} = {json.dumps(pad)};" for axis, pad in pads.items()),
    ]
    for key, constant in SWITCHES.items():
        if key in traits and op not in NEVER_PERSISTENT:
            lines.append(f"constexpr bool {constant} = {trait[key].lower()};")
    if op == "gemm_preshuffle":
        lines.append(f"constexpr bool PermuteN = {json.dumps(config.get('permute_n', False))};")
    if trait["epilogue"] == "cshuffle" and repeats_oddly(
        list(map(int, re.findall(r"\d+", args.tile_config)))
    ):
        lines.append("#define FAULT_WRONG")
    middle = "" if re.fullmatch("grouped_gemm_.*quant", op) else "single_"
    header = args.working_path / f"{op}_{middle}{stem}.hpp"
    header.write_text("\n".join(lines) + "\n")
    print(f"Generated {header}")
