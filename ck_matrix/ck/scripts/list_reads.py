"""Run a Python script, and list the files that it opened, imported modules included.

python list_reads.py LIST SCRIPT [ARGUMENT...]
"""

from __future__ import annotations

import importlib.util
import json
import os
import runpy
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    listing, script = Path(sys.argv[1]).absolute(), sys.argv[2]
    opened = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            opened.add(Path(os.fsdecode(arguments[0])).absolute())

    # The script must see the arguments and the import path that it would have if it were started itself.
    sys.argv = sys.argv[2:]
    sys.path.insert(0, str(Path(script).resolve().parent))
    sys.path[:] = [folder for folder in sys.path if folder != str(Path(__file__).resolve().parent)]
    sys.addaudithook(note)
    try:
        runpy.run_path(script, run_name="__main__")
    finally:
        names = []
        for path in opened:
            # Where there is a compiled copy, an import opens that in place of the source.
            is_compiled = path.parent.name == "__pycache__" and path.suffix == ".pyc"
            names.append(importlib.util.source_from_cache(str(path)) if is_compiled else str(path))
        listing.write_text(json.dumps(names))


if __name__ == "__main__":
    main()
