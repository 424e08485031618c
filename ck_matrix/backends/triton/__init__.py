"""Cross-compiles Triton kernels for AMD GPUs, and checks them on a GPU or on Triton's interpreter.

Importing this package imports neither Triton nor PyTorch: only workers do. Kernels are written against
`ck_matrix.backends.triton.contract`.
"""

from ck_matrix.backends.triton.backend import TritonBackend

__all__ = ["TritonBackend"]
