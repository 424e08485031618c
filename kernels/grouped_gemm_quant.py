"""Grouped products, each scaled after its sum with scales of its own."""

from typing import Any

from ck_matrix.backends.triton.contract import Setup, Trial
from kernels import references
from kernels.grouped_gemm import grouped_trial
from kernels.output_scale_gemm import by_row_and_column, by_tensor, scales_for

__all__ = ["rowcolquant", "tensorquant"]


def _trial(setup: Setup, scale: Any) -> Trial:
    return grouped_trial(
        setup, references.row_column_scaled, scale, lambda product, suffix: scales_for(product, scale, suffix)
    )


def rowcolquant(setup: Setup) -> Trial:
    return _trial(setup, by_row_and_column)


def tensorquant(setup: Setup) -> Trial:
    return _trial(setup, by_tensor)
