"""Stands in for a kernel library. Tests plant faults by replacing the marked line."""

import os  # noqa: F401
import time  # noqa: F401

import pytest  # noqa: F401


def scale(size, factor, dtype):
    # FAULT
    return [dtype(factor)] * size


def reverse(shape):
    return shape[::-1]
