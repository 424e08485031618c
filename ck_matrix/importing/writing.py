"""The files of an imported root, laid out to be read and edited."""

from __future__ import annotations

import json
import math
import re
import textwrap
from collections.abc import Mapping
from typing import Any

import yaml

from ck_matrix.importing.draft import Draft
from ck_matrix.load.page import OUTPUT, TEMPLATE
from ck_matrix.load.sampling import WEIGHTS_FILE
from ck_matrix.load.schema import FORMAT

__all__ = ["root_files"]

_COMMENTS = {
    "matrix/axes.yaml": "The columns of the table.",
    "matrix/ops.yaml": "The rows of the table. Each list holds what is implemented; `unsupported` and "
    "`supported: false` say which of those cells are left out.",
    "matrix/notes.yaml": "The footnotes. To make one decide cells, give it `unsupported`, `only` or `needs`.",
    "matrix/page.yaml": "The layout of the page. A table shows weights once it has a `weight_heading`.",
}


class _Dumper(yaml.SafeDumper):
    """The loader applies none of YAML's typing, so `942` and `no` need no quotes."""

    yaml_implicit_resolvers = {}  # noqa: RUF012

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(<<)?$"), ["", "<"])  # these two do
_Dumper.add_representer(bool, lambda dumper, flag: dumper.represent_str(str(flag).lower()))


def root_files(draft: Draft) -> dict[str, str]:
    own = draft.sections
    page = {"output": OUTPUT, "template": TEMPLATE, "tables": own["tables"]}
    states = _section("states", own["states"], 1, gap="") if own["states"] else ""
    bodies = {
        "matrix/axes.yaml": _section("axes", own["axes"], 3) + states,
        "matrix/ops.yaml": _section("ops", own["ops"], 2),
        "matrix/notes.yaml": _section("notes", own["notes"], 2, gap=""),
        "matrix/page.yaml": _section("page", page, 5, gap=""),
    }
    files = {name: _head(_COMMENTS[name]) + body for name, body in bodies.items()}
    files[TEMPLATE] = draft.template
    weights = [
        f"    {json.dumps(name, ensure_ascii=not name.isprintable())}: {entry.weight}"
        for name, entry in draft.entries.items()
        if entry.weight
    ]
    if weights:  # not through `json`, which would respell the numbers
        files[WEIGHTS_FILE] = '{\n  "version": "1.0",\n  "weights": {\n' + ",\n".join(weights) + "\n  }\n}\n"
    return files


def _head(comment: str) -> str:
    lines = ["yaml-language-server: $schema=schema.json", *textwrap.wrap(comment, 100)]
    return "".join(f"# {line}\n" for line in lines) + f"format: {FORMAT}\n"


def _section(title: str, entries: Mapping[str, Any], block_levels: int, gap: str = "\n") -> str:
    """Mappings take a line for each key down to `block_levels`; deeper ones, and lists, stay on one line."""
    texts = []
    for name, entry in entries.items():
        node = _Dumper(None, sort_keys=False).represent_data({name: entry})  # type: ignore[arg-type]
        _set_style(node, block_levels)
        text = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=math.inf)
        texts.append(textwrap.indent(text, "  "))
    return f"\n{title}:\n{gap.join(texts)}"


def _set_style(node: yaml.Node, block_levels: int) -> None:
    if isinstance(node, yaml.CollectionNode):
        node.flow_style = block_levels <= 0 or isinstance(node, yaml.SequenceNode)
        for _, value in [] if node.flow_style else node.value:
            _set_style(value, block_levels - 1)
