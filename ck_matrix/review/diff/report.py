"""A difference as a pull-request comment, as text, or as JSON."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence

from ck_matrix.render.text import count, escape, table
from ck_matrix.review.diff.difference import Because, CodeChange, Difference

__all__ = ["MAX_COMMENT", "as_json", "as_markdown", "as_text", "verdict"]

MAX_COMMENT = 65_536
"""GitHub's limit, in characters. It is kept in bytes, which is stricter."""

_LONGEST_LINE = 600


def _cells(groups: Sequence[Because]) -> int:
    return sum(len(group.product) for group in groups)


def _signed(number: int) -> str:
    return f"{number:+,}".replace("-", "−")


def verdict(difference: Difference) -> str:
    numbers = {
        "cell lost": _cells(difference.lost),
        "cell left with no valid target": _cells(difference.emptied),
        "code changed or removed": sum(change.is_breaking for change in difference.codes),
        "cell gained": _cells(difference.gained),
        "code added": sum(not change.is_breaking for change in difference.codes),
        "op added": len(difference.added_ops),
        "op removed": len(difference.removed_ops),
        "op renamed": len(difference.renamed_ops),
    }
    parts = [f"{count(n, what.split()[0])} {what.split(maxsplit=1)[1]}" for what, n in numbers.items() if n]
    for backend in dict.fromkeys(change.backend for change in difference.targets):
        net = sum(change.after - change.before for change in difference.targets if change.backend == backend)
        parts.append(f"{_signed(net)} {backend[:40]} targets")
    parts += ["daily shares change"] if difference.shares else []
    if not parts:
        return "No change in coverage."
    kind = "Coverage lost" if difference.loses_coverage else "No coverage lost"
    return f"{'Breaking change' if difference.is_breaking else kind}: {', '.join(parts[:20])}."


def as_text(difference: Difference) -> str:
    return _report(difference, markdown=False, most=None)


def as_markdown(difference: Difference) -> str:
    """Lists are cut until the comment fits. The verdict and each heading keep their totals."""
    attempts = (
        _report(difference, markdown=True, most=most) for most in (None, 400, 200, 100, 50, 20, 10, 3, 0)
    )
    return next(text for text in attempts if len(text.encode()) < MAX_COMMENT)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"


def _report(difference: Difference, markdown: bool, most: int | None) -> str:
    def plain(text: str) -> str:
        return escape(_short(text)) if markdown else " ".join(text.split())

    def section(title: str, rows: Sequence[Sequence[object]], headers: Sequence[str] = ()) -> list[str]:
        if not rows:
            return []
        shown = [[_short(own) if isinstance(own, str) else own for own in row] for row in rows[:most]]
        body = "\n".join(f"- {' — '.join(plain(str(own)) for own in row if own)}" for row in shown)
        rest = (
            [f"… and {len(rows) - len(shown):,} more; `--format json` has them all."]
            if len(shown) < len(rows)
            else []
        )
        return [
            f"### {title}" if markdown else title,
            table(headers, shown, markdown) if headers else body,
            *rest,
        ]

    def cells(title: str, groups: Sequence[Because]) -> list[str]:
        rows = [(f"{group.product} ({count(len(group.product), 'cell')})", group.cause) for group in groups]
        return section(f"{title}: {count(_cells(groups), 'cell')}", rows)

    ops = [[f"added {op}"] for op in difference.added_ops] + [
        [f"removed {op}"] for op in difference.removed_ops
    ]
    ops += [[f"renamed {old} to {new}"] for old, new in difference.renamed_ops.items()]
    targets = [
        [own.op, own.backend, own.before, own.after, _signed(own.after - own.before), ", ".join(own.causes)]
        for own in difference.targets
    ]
    shares = [[op, f"{before:.2%}", f"{after:.2%}"] for op, (before, after) in difference.shares.items()]
    parts = [
        f"**{escape(verdict(difference))}**" if markdown else verdict(difference),
        plain(" ".join(_scope(difference))),
        *section(f"Codes: {len(difference.codes):,}", [[_code(change)] for change in difference.codes]),
        *cells("Lost", difference.lost),
        *cells("Left with no valid target", difference.emptied),
        *cells("Gained", difference.gained),
        *section(f"Ops: {len(ops):,}", ops),
        *section("Valid targets", targets, ["op", "back end", "before", "after", "change", "because of"]),
        *section("Share of the daily budget", shares, ["op", "before", "after"]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _scope(difference: Difference) -> list[str]:
    sentences = [f"Base: {difference.base.name}. Head: {difference.head.name}."]
    sentences += [
        f"There is no matrix in {side.name}."
        for side in (difference.base, difference.head)
        if not side.matrix
    ]
    if difference.marks_only:
        sentences.append("A page is compared by its marks only, so a change that no mark shows is not seen.")
    return sentences


def _code(change: CodeChange) -> str:
    name = f"{change.axis} {change.value}"
    if change.before is None:
        return f"{name} is new, as {change.after or 0:#x}"
    fate = "is removed" if change.after is None else f"becomes {change.after:#x}"
    return f"breaking: the code {change.before:#x} of {name} {fate}"


def as_json(difference: Difference) -> str:
    def groups(own: Sequence[Because]) -> list[dict[str, object]]:
        return [{"op": one.product.op, "values": one.product.values, "cause": one.cause} for one in own]

    def cells(own: Sequence[Because]) -> list[dict[str, object]]:
        return [cell.record(difference.axes) for one in own for cell in one.product.cells()]

    kinds = {"gained": difference.gained, "lost": difference.lost, "emptied": difference.emptied}
    document = {
        "format": 1,
        "verdict": verdict(difference),
        "base": difference.base.name,
        "head": difference.head.name,
        "marks_only": difference.marks_only,
        **{name: cells(own) for name, own in kinds.items()},
        "products": {name: groups(own) for name, own in kinds.items()},
        "ops": {
            "added": difference.added_ops,
            "removed": difference.removed_ops,
            "renamed": difference.renamed_ops,
        },
        "targets": [dataclasses.asdict(change) for change in difference.targets],
        "shares": {
            op: {"before": before, "after": after} for op, (before, after) in difference.shares.items()
        },
        "codes": [
            dataclasses.asdict(change) | {"breaking": change.is_breaking} for change in difference.codes
        ],
    }
    return json.dumps(document, indent=1) + "\n"
