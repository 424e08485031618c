"""Run one grouped GEMM library of CK's dispatcher, and check its numbers.

CK's worker for grouped GEMM only counts the outputs that are not zero. This one answers in the form of CK's
other workers, which do verify: a JSON request on stdin, and one line of JSON on stdout.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any

import numpy as np


def run(request: dict[str, Any]) -> dict[str, Any]:
    sys.path[:0] = os.environ["GEMM_PYPATH"].split(os.pathsep)
    bridge = importlib.import_module("gemm_utils")
    problem = bridge.GroupedGemmProblem.from_dict(request["problem"])

    # The inputs are rounded to the kernel's type first, so that the error is the kernel's alone.
    input_type = bridge.numpy_dtype_for(request["dtype"])
    random = np.random.RandomState(42)
    a_matrices, b_matrices = [], []
    for m, n, k in problem.groups:
        a_matrices.append((0.1 * random.randn(m, k)).astype(input_type).astype(np.float32))
        b_matrices.append((0.1 * random.randn(k, n)).astype(input_type).astype(np.float32))

    runner = bridge.GpuGroupedGemmRunner(request["so_path"], dtype=request["dtype"], layout=request["layout"])
    result = runner.run(a_matrices, b_matrices, problem)
    if not result.success:
        return {"ok": False, "error": f"kernel returned status {result.status}"}

    errors = []
    for group, output in enumerate(result.outputs):
        expected = a_matrices[group] @ b_matrices[group]
        errors.append(np.abs(output.astype(np.float32) - expected).max() / np.abs(expected).max())
    worst = float(np.max(errors))  # NaN if any is
    verified = len(errors) == len(problem.groups) and worst <= request["verify_tol"]
    return {"ok": True, "ms": result.time_ms, "tflops": result.tflops, "max_rel": worst, "verified": verified}


if __name__ == "__main__":
    given = json.load(sys.stdin)
    print(json.dumps({"idx": 0, "kernel": given["kernel_name"], **run(given)}))
