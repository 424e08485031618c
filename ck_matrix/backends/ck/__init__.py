"""The back end that builds and runs the tile engine of a Composable Kernel checkout."""

from ck_matrix.backends.ck.backend import CkBackend

__all__ = ["CkBackend"]
