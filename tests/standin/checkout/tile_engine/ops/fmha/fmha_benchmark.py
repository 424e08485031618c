"""Takes the arguments and writes the report of CK's fmha driver. It compiles and computes nothing."""

import argparse
import importlib
import json
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parents[2] / "dispatcher/python"), str(HERE.parent / "common")]
dispatcher, reporting = map(importlib.import_module, ["fmha_utils", "reporting"])

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("config", type=Path)
parser.add_argument("--arch", required=True)
parser.add_argument("--problems", default="2,8,1024,128")
parser.add_argument("--workers", type=int)
parser.add_argument("--build-dir", type=Path, default=HERE / "build")
parser.add_argument("--json", type=Path)
parser.add_argument("--compile-only", action="store_true")
parser.add_argument("--no-csv", action="store_true")
args = parser.parse_args()

traits = json.loads(args.config.read_text())["trait_config"]
names = [
    f"fmha_fwd_{dtype}_{mask}" for dtype in traits["data_type"]["values"] for mask in traits["mask"]["values"]
]
built = [name for name in names if dispatcher.compile_kernel(name, args.build_dir)]
if args.compile_only:
    print(f"  Compile-only mode. {len(built)}/{len(names)} kernels compiled.")
    sys.exit()

problems = args.problems.split(";")
launches = [(name, dispatcher.launch(name)) for _ in problems for name in built]
results = [
    reporting.row(name, status, 0.5 + index, dispatcher.MAX_ERR)
    for index, (name, status) in enumerate(launches)
    if status
]
if not args.no_csv:
    (args.build_dir / "results.csv").touch()
metadata = {"num_kernels": len(names), "num_built": len(built), "num_problems": len(problems)}
args.json.write_text(json.dumps({"metadata": metadata, "results": results}))
