"""The kinds of GPU that code is compiled for."""

from __future__ import annotations

from dataclasses import dataclass

from ck_matrix.backends.triton.contract import Vendor
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Job

__all__ = ["NOMINAL_COMPUTE_UNITS", "Card", "target_card"]

NOMINAL_COMPUTE_UNITS = 4
"""What kernels are told where no GPU is there to ask."""


@dataclass(frozen=True, slots=True)
class Card:
    vendor: Vendor
    arch: str
    """AMD's name without its feature flags, or `sm_` and NVIDIA's compute capability."""
    wave_size: int
    lds_bytes: int
    compute_units: int = NOMINAL_COMPUTE_UNITS


def target_card(job: Job) -> Card:
    """The GPU of the job's cell, as the matrix describes it."""
    cell = job.target.cell
    # A job names its device but not the axis, which is the one that has this value.
    axis = next((axis for axis, value in cell.coordinates if value == job.device), None)
    if axis is None or job.device is None:
        raise InputError(f"{cell.op} has no device axis, so Triton has no GPU to compile it for")
    attributes = job.attributes.get(axis, {})
    for name in ("wave_size", "lds_bytes"):
        if not isinstance(attributes.get(name), int):
            raise InputError(f"{axis} {job.device} needs a whole number as its attribute {name!r}")
    return Card("amd", job.device, attributes["wave_size"], attributes["lds_bytes"])
