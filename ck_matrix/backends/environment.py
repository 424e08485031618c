"""The environment variables that can change what a build or a test does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

__all__ = [
    "INCLUDE_PATH_VARIABLES",
    "USUAL_COMPILERS",
    "rocm_version",
    "variables_named_in",
    "variables_of_toolchain",
]

INCLUDE_PATH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
USUAL_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "amdclang++", "hipcc", "nvcc")
"""What a Makefile or a wrapper is likely to call, out of sight of the matrix's commands."""

_OF_TOOLCHAIN = re.compile(
    r"CC|CXX|FC|LD|AR|AS|CPATH|\w+_INCLUDE_PATH|LIBRARY_PATH|LD_PRELOAD|\w*FLAGS|COMPILER_PATH|GCC_EXEC_PREFIX"
    r"|CCC_\w+|HIPCC_\w+|HIPCXX|HIP_PLATFORM|NVCC_\w+|CUDACXX|CUDAHOSTCXX|SOURCE_DATE_EPOCH|PYTEST_ADDOPTS"
    r"|PYTEST_PLUGINS|PYTHONOPTIMIZE|TRITON_(?!CACHE|HOME|DUMP)\w+|GTEST_\w+"
)
# These say where and when a job runs. They differ between any two jobs, whatever mentions them.
_OF_THE_PLACE = re.compile(
    r"_|PATH|HOME|USER|LOGNAME|SHELL|SHLVL|(OLD)?PWD|HOSTNAME|TERM\w*|COLUMNS|LINES|DISPLAY|TE?MP(DIR)?|CI"
    r"|LD_LIBRARY_PATH|PYTHONPATH|VIRTUAL_ENV|\w+_VISIBLE_DEVICES|MAKEFLAGS|MFLAGS|WORKSPACE"
    r"|(BUILD|JOB|NODE)_(ID|NUMBER|NAME|URL|TAG|LABELS|RANK|BASE_NAME|DISPLAY_NAME|BUILDID|BUILDNUMBER)"
    r"|(SLURM|PBS|LSB|GITHUB|RUNNER|CI|BUILDKITE|JENKINS|SSH|XDG|CK_MATRIX|PYTEST_XDIST)_\w+|PYTEST_CURRENT_TEST"
    # Not even a digest of a secret is to be stored.
    r"|\w*(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|_KEY)(_\w+)?"
)
_NAME = re.compile(rb"\b[A-Z][A-Z0-9_]+\b")
_NAME_IN_USE = re.compile(rb"""(?:\$[({]?|(?:getenv\(|environ\[|environ\.get\()["'])(\w+)""")
"""Any other word is taken for a variable's name only where it is used as one."""


def variables_of_toolchain() -> set[str]:
    """Those that are set, and that compilers and test runners read by themselves."""
    return {
        name for name in os.environ if _OF_TOOLCHAIN.fullmatch(name) and not _OF_THE_PLACE.fullmatch(name)
    }


def variables_named_in(texts: Iterable[bytes]) -> set[str]:
    """Those that are set, and that a source or a command names, as in `$MODE` or `getenv("MODE")`."""
    words: set[bytes] = set()
    for text in texts:
        words.update(_NAME.findall(text), _NAME_IN_USE.findall(text))
    return {name for name in os.environ if os.fsencode(name) in words and not _OF_THE_PLACE.fullmatch(name)}


def rocm_version() -> str | None:
    file = Path(os.environ.get("ROCM_PATH") or "/opt/rocm", ".info", "version")
    return file.read_text(errors="replace").strip() if file.is_file() else None
