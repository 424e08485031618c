"""The axes' numeric codes as a C header."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.export.request import ExportRequest
from ck_matrix.model.axes import Axis
from ck_matrix.model.matrix import Op
from ck_matrix.review.check.table import codes_are_sound, codes_of_an_op_fit_together

__all__ = ["c_header"]

_PREAMBLE = """\
/* Written by `ck-matrix export --format c-header`. Make changes in matrix/.
 * Programs rely on these numbers, so none may change or go. */

#pragma once"""
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# What is left can end no comment, start none, and form no trigraph or line splice.
_UNSAFE_IN_COMMENT = re.compile(r"[^A-Za-z0-9_ ,.:/+-]")


@dataclass(frozen=True, slots=True)
class _Macro:
    name: str
    code: int
    meaning: str
    location: Location
    is_reserved: bool = False


def c_header(request: ExportRequest) -> str:
    """PREFIX_MASK, and PREFIX_NAME for each reserved name and each value that has a code.

    Names are put in capitals, and so is the axis's name where it stands in for a prefix.
    A filter on ops keeps the axes of those ops. Codes that `check` rejects are not written.
    """
    matrix, selector = request.matrix, request.selector
    if request.plan or selector.values:
        raise InputError("a C header holds whole axes, so it takes no plan and no filter but --op")
    ops = [op for op in matrix.ops.values() if selector.has_op(op.name)]
    sections = [
        (axis, macros)
        for axis in matrix.axes.values()
        if (selector.ops is None or _having(axis, ops)) and (macros := _macros(axis))
    ]
    if not sections:
        raise InputError("no axis has codes to export; give an axis `codes` and its values a `code`")
    unsound = [*codes_are_sound(matrix), *codes_of_an_op_fit_together(matrix)]
    faults = [Fault(finding.message, finding.location) for finding in unsound]
    faults += _naming_faults([macro for _, macros in sections for macro in macros])
    if faults:
        raise InputError(faults)
    return "\n\n".join([_PREAMBLE, *(_section(axis, ops, macros) for axis, macros in sections)]) + "\n"


def _having(axis: Axis, ops: Sequence[Op]) -> list[str]:
    return [op.name for op in ops if axis.name in op.values]


def _macros(axis: Axis) -> list[_Macro]:
    """The mask, then the codes in rising order."""
    codes = axis.codes
    prefix = codes.prefix if codes and codes.prefix != axis.name else _capitals(axis.name)

    def macro(name: str, code: int, meaning: str, location: Location, is_reserved: bool = False) -> _Macro:
        return _Macro(f"{prefix}_{_capitals(name)}", code, f"{meaning} of {axis.name}", location, is_reserved)

    macros = [
        macro(value.name, value.code, f"the value {value.name!r}", value.location)
        for value in axis.values.values()
        if value.code is not None
    ]
    masks = []
    if codes:
        macros += [
            macro(name, code, f"the reserved name {name!r}", codes.location, is_reserved=True)
            for name, code in codes.reserved.items()
        ]
        masks = [] if codes.mask is None else [macro("mask", codes.mask, "the mask", codes.location)]
    return [*masks, *sorted(macros, key=lambda own: (own.code, own.name))]


def _capitals(name: str) -> str:
    """Other text stays as it is, to be refused: in capitals, ß would pass as SS."""
    return name.upper() if name.isascii() else name


def _naming_faults(macros: Sequence[_Macro]) -> Iterator[Fault]:
    taken: dict[str, _Macro] = {}
    for macro in macros:
        first = taken.setdefault(macro.name, macro)
        named = f"{macro.meaning} would be named {macro.name!r}"
        if not _IDENTIFIER.fullmatch(macro.name):
            yield Fault(f"{named}, which is not a C identifier", macro.location)
        elif first is not macro:
            yield Fault(f"{named}, as is {first.meaning} ({first.location})", macro.location)


def _section(axis: Axis, ops: Sequence[Op], macros: Sequence[_Macro]) -> str:
    title = ", an axis of ".join(filter(None, [axis.name, ", ".join(_having(axis, ops))]))
    digits = 2 * max(1, (max(macro.code for macro in macros).bit_length() + 7) // 8)
    lines = [
        f"#define {macro.name} 0x{macro.code:0{digits}X}{' /* reserved */' if macro.is_reserved else ''}"
        for macro in macros
    ]
    return "\n".join([f"/* {_UNSAFE_IN_COMMENT.sub('_', title)} */", *lines])
