"""Writes the header of one kernel. Like CK's generator, it exits 0 without one if it rejects the config."""

import argparse
import json
import sys
from pathlib import Path

VARIANTS = ["standard", "preshuffle", "multi_d", "multi_abd", "grouped", "stream_k"]
TRAITS = ["pipeline", "epilogue", "scheduler", "pad_m", "pad_n", "pad_k", "persistent"]

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--output-dir", required=True, type=Path)
parser.add_argument("--datatype", required=True, choices=["fp16", "bf16", "fp8", "bf8"])
parser.add_argument("--layout", required=True)
parser.add_argument("--gpu-target", required=True, choices=["gfx90a", "gfx942", "gfx950"])
parser.add_argument("--config", required=True, type=Path)
parser.add_argument("--variants", required=True, choices=VARIANTS, dest="variant")
args = parser.parse_args()
if len(args.layout) != (4 if args.variant == "multi_abd" else 3):
    parser.error("--layout has the wrong number of letters")


def only_values(section):
    """Each entry is a plain list, here of one value."""
    return {key: value for key, (value,) in section.items()}


config = json.loads(args.config.read_text())
tile, traits = only_values(config["tile_config"]), only_values(config["trait_config"])

if traits["epilogue"] == "cshuffle" or args.variant == "multi_abd":
    for side in "mn":
        repeats = tile[f"tile_{side}"] // (tile[f"warp_{side}"] * tile[f"warp_tile_{side}"])
        if (
            args.variant not in ("grouped", "stream_k")
            and tile[f"warp_tile_{side}"] == 32
            and repeats in (3, 5, 7)
        ):
            sys.exit()
if (args.variant == "preshuffle") != (traits["pipeline"] == "preshufflev2"):
    sys.exit()

layout, suffix = args.layout, ""
if args.variant in ("preshuffle", "grouped"):
    suffix = f"_{args.variant}" + ("_permuteN" if config["permute_n"] else "")
elif args.variant == "stream_k":
    (strategy,) = config["streamk_config"]["reduction_strategy"]
    suffix = "_streamk" if strategy == "atomic" else f"_streamk_{strategy}"
elif args.variant == "multi_d":
    layout += "r"
    suffix = "_multid_{elementwise_ops}_d{num_d_tensors:d}".format(**only_values(config["multi_d_config"]))
elif args.variant == "multi_abd":
    counts = "_multiabd_a{num_a_tensors:d}_b{num_b_tensors:d}_d{num_d_tensors:d}"
    suffix = (counts + "_{a_elementwise_op}_{b_elementwise_op}_{cde_elementwise_op}").format(
        **config["multi_abd_config"]
    )

words = ["gemm", args.datatype, layout, *(str(traits[key]) for key in TRAITS)]
for group in ("tile", "warp", "warp_tile"):
    words.append("x".join(str(tile[f"{group}_{side}"]) for side in "mnk"))
name = "_".join(words) + suffix

lines = [
    "#pragma once",
    '#include "ck_tile/core.hpp"',
    f'constexpr const char* KERNEL_NAME = "{name}";',
    f'constexpr const char* VARIANT = "{args.variant}";',
    f"constexpr bool UsePersistentKernel = {json.dumps(traits['persistent'])};",
]
for side in "mnk":
    lines.append(f"constexpr int Tile{side.upper()} = {tile[f'tile_{side}']};")
    lines.append(f"constexpr bool kPad{side.upper()} = {json.dumps(traits[f'pad_{side}'])};")
(args.output_dir / f"{name}.hpp").write_text("\n".join(lines) + "\n")
