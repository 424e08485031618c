"""Writes a GoogleTest program for each shape of the config."""

import argparse
import json
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--working_path", required=True, type=Path)
parser.add_argument("--datatype", required=True, choices=["fp16"])
parser.add_argument("--variant", required=True, choices=["multiops_multiblock", "multiops_threadwise"])
parser.add_argument("--config_json", required=True, type=Path)
parser.add_argument("--gpu_target", required=True)
action = parser.add_mutually_exclusive_group(required=True)
action.add_argument("--list_blobs", action="store_true")
action.add_argument("--gen_blobs", action="store_true")
args = parser.parse_args()

shapes = json.loads(args.config_json.read_text())["problem_size"]["input_shape"]
tests = {f"{args.variant}_128x128_4x1_32x128_8x8_{'x'.join(map(str, shape))}": shape for shape in shapes}
if args.list_blobs:
    (args.working_path / f"reduce_{args.variant}_blobs_list.txt").write_text("\n".join(tests) + "\n")
else:
    for name, (kept, rows, columns) in tests.items():
        test = f"TEST(Reduce, {args.variant}) {{ EXPECT_TRUE(sums_agree({kept}, {rows * columns})); }}"
        (args.working_path / f"test_{name}.cpp").write_text(
            f'#include "test_multi_reduce2d_impl.hpp"\n{test}\n'
        )
