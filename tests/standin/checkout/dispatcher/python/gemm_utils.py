"""Loads a kernel's library. It has the grouped runner of CK's bridge, and the body of the worker scripts."""

import ctypes
import json
import sys
from dataclasses import dataclass
from types import SimpleNamespace


def launch(path, m, n, k):
    """The status, how much of K the kernel adds up, and its name."""
    library = ctypes.CDLL(str(path))
    library.dispatcher_get_kernel_name.restype = ctypes.c_char_p
    summed = ctypes.c_long()
    status = library.standin_launch(*map(ctypes.c_long, (m, n, k)), ctypes.byref(summed))
    return status, summed.value, library.dispatcher_get_kernel_name().decode()


def numpy_dtype_for(dtype):
    return "float16"


@dataclass
class GroupedGemmProblem:
    groups: list

    @classmethod
    def from_dict(cls, problem):
        return cls(problem["groups"])


class GpuGroupedGemmRunner:
    def __init__(self, lib_path, dtype, layout):
        self.path, self.name_start = lib_path, f"gemm_{dtype}_{layout}_"

    def run(self, a_list, b_list, problem):
        outputs = []
        for a, b, sizes in zip(a_list, b_list, problem.groups, strict=True):
            status, summed, name = launch(self.path, *sizes)
            assert name.startswith(self.name_start)
            outputs.append((a[:, :summed] @ b[:summed]).astype("float16"))
        return SimpleNamespace(success=status == 0, status=status, outputs=outputs, time_ms=0.5, tflops=2.0)


def serve(*name_marks):
    """Answer the request on stdin, for a kernel whose name has one of the marks."""
    request = json.load(sys.stdin)
    status, summed, name = launch(request["so_path"], *(request["problem"][side] for side in "MNK"))
    assert name == request["kernel_name"]
    variant = next((mark for mark in ("_streamk", "_multid_", "_multiabd_", "_grouped") if mark in name), "")
    assert variant in name_marks, f"this worker cannot run {name}"
    if variant == "_multiabd_":
        assert f"_{request['layout4']}_" in name
        assert name.endswith("_{a_elementwise_op}_{b_elementwise_op}_{cde_elementwise_op}".format(**request))

    answer = {"idx": 0, "ok": status == 0, "kernel": name}
    if status:
        answer["error"] = f"kernel returned status {status}"
    else:
        answer |= {"ms": 0.5, "tflops": 2.0, "non_zero": 1}
        if request.get("verify"):
            # This is the error for matrices of ones.
            answer["max_rel"] = 1 - summed / request["problem"]["K"]
            answer["verified"] = answer["max_rel"] <= request.get("verify_tol", 0.02)
    print(json.dumps(answer))
