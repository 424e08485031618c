import importlib
import os
import sys

sys.path[:0] = os.environ["GEMM_PYPATH"].split(os.pathsep)
importlib.import_module("gemm_utils").serve("_streamk")
