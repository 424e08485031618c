"""Compare and explain."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ck_matrix.api.workspace import Where, Workspace

if TYPE_CHECKING:
    from ck_matrix.review.diff.difference import Difference

__all__ = ["diff_in", "explain"]


def diff_in(root: Path, base: Path | str | None, head: Path | str | None) -> Difference:
    """Each side is a git ref, a root or a page. The root itself need not load unless it is a side."""
    from ck_matrix.review.diff.compare import compare
    from ck_matrix.review.diff.sides import load_sides

    return compare(*load_sides(root, str(base) if base else None, str(head) if head else None))


def explain(
    project: Workspace,
    subject: str,
    where: Where | None = None,
    backend: str | None = None,
    config: Path | str | None = None,
) -> str:
    """`subject` is an op or a target id."""
    from ck_matrix.resolve.ids import parse_target
    from ck_matrix.review.explain import explain_op, explain_target

    matrix = project.matrix
    if ":" in subject and subject not in matrix.op_names:
        target = parse_target(matrix, subject)
        return explain_target(project.resolver(target.backend, config), target)
    backends = [backend] if backend or config else matrix.backends
    resolvers = [project.resolver(name, config) for name in backends]
    return explain_op(matrix, matrix.op(subject), matrix.cell_selector(where or {}), resolvers)
