"""What a change to a root does to coverage.

    sides.py ─► pairs.py ─► compare.py ─► difference.py ─► report.py
    load both   match ops   ask the modules   the result,   Markdown, text
    versions    and spaces  below             as data       or JSON

| Module              | Compares                                                        |
|---------------------|-----------------------------------------------------------------|
| `cells.py`          | which cells are supported, and the notes that decide it         |
| `targets.py`        | how many targets are valid, and which                           |
| `sampling.py`       | tiers, weights, and what the `pr` tier ignores                  |
| `settings.py`       | commands, verdict patterns, devices, and all else a driver gets |
| `problems.py`       | the sizes at which a target runs                                |
| `known_failures.py` | the failures that are excused                                   |
| `expectations.py`   | what machine code must show                                     |

To report one more kind of edit, add it to `EditKind`, yield it from a function in one of these modules,
and list that function in `compare.EDIT_FINDERS`.
"""
