"""The bundled Triton kernels. docs/triton.md describes how such files are written."""
