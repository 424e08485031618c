"""Hold a build's machine code against what its target expects."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ck_matrix.backends.protocol import Built
from ck_matrix.model.targets import Expectation

__all__ = ["unmet"]


def unmet(expectations: Sequence[Expectation], built: Built, folder: Path) -> str:
    """What the build fails to show. Evidence that the back end did not give counts as missing."""
    code = None
    if (
        built.assembly
        and (folder / built.assembly).is_file()
        and any(own.contains or own.lacks for own in expectations)
    ):
        code = (folder / built.assembly).read_text("utf-8", "replace")
    return "\n".join(
        f"expectation {expectation.name}: {miss}. {expectation.reason}"
        for expectation in expectations
        for miss in _misses(expectation, code, built.facts.get("spills"))
    )


def _misses(expectation: Expectation, code: str | None, spills: int | None) -> Iterator[str]:
    if code is None:
        if expectation.contains or expectation.lacks:
            yield "the build gave no machine code to look at"
    else:
        if expectation.contains and not re.search(expectation.contains, code, re.MULTILINE):
            yield f"nothing in the machine code matches {expectation.contains}"
        if expectation.lacks and (found := re.search(expectation.lacks, code, re.MULTILINE)):
            yield f"the machine code has {found[0].strip()}"
    if expectation.max_spills is not None:
        if spills is None:
            yield "the build gave no count of spills"
        elif spills > expectation.max_spills:
            yield f"{spills} registers spill, and {expectation.max_spills} may"
