"""The JSON Schemas of the files that users write. The loader validates against these very schemas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ck_matrix.model.results import FAILURES

__all__ = ["FORMAT", "METHODS", "config_values_schema", "matrix_schema", "tiers_schema", "weights_schema"]

Schema = dict[str, Any]

FORMAT = 1
METHODS = ("weighted", "each-cell", "all", "covering", "changed")

_DIALECT = {"$schema": "http://json-schema.org/draft-07/schema#"}
# The loader keeps 942 and `true` as text, but an editor's validator sees a number and a boolean.
_SCALAR = ["string", "number", "boolean"]


# Builders for the few shapes that the files use. Descriptions are what editors show on hover.


def _text(description: str = "") -> Schema:
    return {"type": _SCALAR, "description": description}


def _flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def _number(description: str, minimum: float, kind: str = "number") -> Schema:
    return {"type": kind, "minimum": minimum, "description": description}


def _names(description: str, examples: Sequence[str] = ()) -> Schema:
    """One name, or a list of names."""
    hints = {"examples": list(examples)} if examples else {}
    return {
        "type": [*_SCALAR, "array"],
        "items": {"type": _SCALAR, **hints},
        "description": description,
        **hints,
    }


def _record(description: str, properties: Schema, *required: str) -> Schema:
    """A mapping with these keys and no others. It may be left empty, which YAML reads as null."""
    schema = {"type": ["object", "null"], "description": description, "properties": properties}
    return schema | {"additionalProperties": False} | ({"required": list(required)} if required else {})


def _by_name(entry: Schema, description: str = "") -> Schema:
    """A mapping from names of the user's choice to entries."""
    return {"type": ["object", "null"], "additionalProperties": entry, "description": description}


def _one_or_more(entry: Schema, description: str) -> Schema:
    return entry | {"type": ["object", "array"], "items": entry, "description": description}


# The parts that do not depend on a root's axes.

_FORMAT = _number("The version of the file format.", 1, "integer")
_REASON = _text("Why. Reports quote it.")
_OVERRIDES = _by_name(_by_name(_by_name({})), "Attributes laid over the axes' own, by axis and value.")
_RANGE = {
    "min": {"type": "integer"},
    "max": {"type": "integer"},
    "step": _number("1 unless given.", 1, "integer"),
}
_VALUES: Schema = _record(
    "A list of values, or {min, max, step}, or {values, default}.",
    {**_RANGE, "values": _names("The values."), "default": _text("The value that target ids leave out.")},
) | {"type": [*_SCALAR, "array", "object"], "items": _text()}
_DRIVER = {
    "settings": _by_name({}, "Data for the driver."),
    "build_timeout": _number("Seconds for one build.", 0.001),
    "run_timeout": _number("Seconds for one problem.", 0.001),
}

_VALUE = _by_name({}, "Any other key is an attribute, which rules read as AXIS.KEY.") | {
    "properties": {
        "label": _text("The column's heading; also accepted as input."),
        "aliases": _names("Other accepted spellings."),
        "code": _number("A number that may never change.", 0, "integer"),
        "like": _text("The value whose attributes, table rows and cells it inherits."),
    }
}
_CODES = {
    "prefix": _text("What the exported names start with."),
    "mask": _number("The bits that the codes may use.", 0, "integer"),
    "reserved": _by_name(_number("", 0, "integer"), "Codes that no value may take, by name."),
}
_AXIS = _record(
    "A dimension of the matrix.",
    {
        "values": _by_name(_VALUE, "In the order of the columns.")
        | {"type": ["object", "array"], "items": _text()},
        "device": _flag("Whether its values are the hardware. Budgets are per device."),
        "codes": _record("The layout of the values' numeric codes.", _CODES),
    },
    "values",
)
_PROBLEM = _record(
    "An input size.",
    {
        "sizes": _by_name(_text(), "Expressions, by size."),
        "when": _text("The targets that get this problem."),
        "search": _by_name(_VALUES, "Variables to try; the first value that reaches each case is kept."),
        "case": _by_name(_text(), "Expressions that tell one edge from another."),
    },
    "sizes",
)
_EXPECTATION = _record(
    "What the machine code must show.",
    {
        "when": _text("The targets that it holds for."),
        "contains": _text("A regular expression that must match."),
        "lacks": _text("A regular expression that must not match."),
        "max_spills": _number("The most spilled registers.", 0, "integer"),
        "reason": _REASON,
    },
    "reason",
)
_SPACE = _record(
    "One back end's tuning parameters for some ops.",
    {
        "backend": _text("The back end; the default one unless given or inherited."),
        "extends": _text("The space to inherit from."),
        "ops": _names("Its ops. A space with none is only a base."),
        "params": _by_name(_VALUES, "The tuning parameters."),
        "rules": _names("The rules that a valid point obeys."),
        "without": _record(
            "What not to inherit.", {key: _names("") for key in ("params", "rules", "expect")}
        ),
        "define": _by_name(_text(), "Named sub-expressions for this space."),
        "derive": _by_name(_text(), "Expressions worked out for each target and given to the driver."),
        "problems": {"type": "array", "items": _PROBLEM, "description": "The sizes at which a target runs."},
        "expect": _by_name(_EXPECTATION),
        "sources": _names("Files, folders or globs of the root that builds and runs read."),
        **_DRIVER,
    },
)
_BACKEND = _record(
    "What builds and runs targets.",
    {
        "driver": _text("A built-in or an installed driver; the back end's name unless given."),
        "default": _flag("Whether commands use it without --backend."),
        "partial": _flag("Whether it is meant for some ops only, so that the others need no space."),
        "attributes": _OVERRIDES,
        "suite": _record(
            "Take ops, axes and targets from the cases that `collect` saved.",
            {
                "ops": {"enum": ["file", "function", "class", "mark"], "description": "What names an op."},
                "axes": _names("The tests' parameters that become axes."),
                "sources": _names("Files, folders or globs that all the tests read."),
            },
        ),
        **_DRIVER,
    },
)
_RULE = _record(
    "A condition on a point.",
    {"when": _text("The points that it applies to."), "require": _text("What must hold."), "reason": _REASON},
    "require",
    "reason",
)
_STATE = _record(
    "A further mark.",
    {"mark": _text("Such as 🟡."), "meaning": _text(), "supported": _flag("Whether its cells are tested.")},
    "mark",
)
_ACCEPTED = _record(
    "A warning of `check` that is accepted.",
    {"check": _text("The name of the check."), "about": _names("Its subjects."), "reason": _REASON},
    "check",
    "reason",
)
_PAGE_TABLE = _record(
    "A table of marks.",
    {
        "axes": _names("Its columns; all axes unless given."),
        "ops": _names("Its rows; all ops unless given."),
        "op_heading": _text("The heading above the ops."),
        "family_heading": _text("The heading above the families. With none, the column is left out."),
        "weight_heading": _text("The heading above the weights. With none, the column is left out."),
        "detail_columns": _names("Keys of the ops' `details` that get a column of their own."),
        "marks": _by_name(_text(), "Markdown to show in place of a mark, by mark."),
        "headings": _by_name(_by_name(_text()), "Markdown to show above a column, by axis and value."),
        "remarks": _by_name(
            _by_name(_by_name(_text())),
            "Markdown round a mark, which {mark} stands for, by op, axis and value.",
        ),
    },
)
_PAGE = _record(
    "The rendered page.",
    {
        "output": _text("Where `render` writes."),
        "template": _text("The prose."),
        "tables": _by_name(_PAGE_TABLE),
    },
)


def matrix_schema(axes: Mapping[str, Sequence[str]]) -> Schema:
    """The schema of `matrix/**/*.yaml` in a root with these axes. Their values serve completion."""
    on_axes = {axis: _names(f"Values of the axis {axis}.", values) for axis, values in axes.items()}
    cells_of_op = _record("Cells of this op.", on_axes)
    cells = _record("Cells. An axis that is left out means any value.", {"op": _names("Ops."), **on_axes})
    op = {
        "family": _text("The group that the page shows it in."),
        "label": _text("Markdown to show in place of the name."),
        "engine": _text("The folder of its build."),
        "example": _text("The folder of its example."),
        "details": _by_name(_text(), "Further lines below its name."),
        "aliases": _names("Other accepted names, former ones included."),
        "notes": _names("The footnotes that it cites."),
        "supported": _flag("With false, all its cells are implemented but not supported."),
        "unsupported": _one_or_more(cells_of_op, "Cells that are implemented but not supported."),
        "states": _by_name(_one_or_more(cells_of_op, ""), "Cells in a further state, by state."),
        "attributes": _OVERRIDES,
    }
    note = {
        "text": _text("The footnote, as plain text."),
        "markdown": _text("The footnote, as Markdown, in place of `text`."),
        "unsupported": _one_or_more(
            cells, "Cells that it turns off; of the citing ops unless `op` is given."
        ),
        "only": _one_or_more(cells, "The only cells of these ops that may be supported."),
        "when": _one_or_more(cells, "The cells that `needs` is for."),
        "needs": _by_name(_text(), "Build options."),
    }
    exception = {"backend": _text(), "cells": _one_or_more(cells, "The cells concerned."), "reason": _REASON}
    statuses = {"enum": sorted(FAILURES)}
    failure = exception | {
        "when": _text("The targets concerned."),
        "status": _names("How they fail; in any way unless given.", sorted(FAILURES)) | {"items": statuses},
        "signature": _names("Their messages, as triage prints them; any message unless given."),
        "link": _text("Where the fault is tracked."),
    }
    code_path = {
        "files": _names("Globs as in .gitignore, from the root or from the back end's checkout."),
        "backend": _text(),
        "cells": _one_or_more(cells, "The cells that use them."),
        "when": _text("The targets that use them."),
    }
    sections = {
        "format": _FORMAT,
        "axes": _by_name(_AXIS),
        "ops": _by_name(_record("An operation: one row of the table.", on_axes | op)),
        "notes": _by_name(_record("A footnote.", note)),
        "states": _by_name(_STATE),
        "backends": _by_name(_BACKEND),
        "tables": _by_name({}, "Data that rules look up."),
        "define": _by_name(_text(), "Named sub-expressions."),
        "rules": _by_name(_RULE),
        "spaces": _by_name(_SPACE),
        "known_failures": _by_name(_record("Targets that are known to fail.", failure, "reason")),
        "known_gaps": _by_name(
            _record("Supported cells with no valid target.", exception, "cells", "reason")
        ),
        "code_paths": _by_name(_record("Files whose code only some targets use.", code_path, "files")),
        "accepted_warnings": {"type": ["array", "null"], "items": _ACCEPTED},
        "irrelevant": _names("Files that no build or test reads, as globs, beside prose and logs."),
        "page": _PAGE,
    }
    return _DIALECT | _record("A file of a ck-matrix root.", sections, "format")


def tiers_schema() -> Schema:
    budget = _number("Targets for each device.", 1, "integer")
    tier = {
        "method": {"enum": list(METHODS), "description": "How targets are chosen."},
        "budget": budget | {"type": ["integer", "object"], "additionalProperties": budget},
        "strength": _number("2 for pairs, 3 for triples.", 2, "integer") | {"maximum": 3},
        "verify": _names("Devices whose targets must run on that very device, or the run fails."),
    }
    return _DIALECT | _record(
        "Tiers.", {"format": _FORMAT, "tiers": _by_name(_record("A tier.", tier))}, "format"
    )


def weights_schema() -> Schema:
    weights = _by_name(_number("The op's share of the budget, before normalising.", 0))
    keys = {"$schema": _text(), "version": _text(), "description": _text(), "weights": weights}
    return _DIALECT | _record("Op weights, in Composable Kernel's format.", keys, "weights")


def config_values_schema() -> Schema:
    """For the keys of a CK config that name parameters. CK ignores `exclude`."""
    return _by_name(_VALUES | {"properties": {**_VALUES["properties"], "exclude": {}}})
