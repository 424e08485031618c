"""Test other commits than the one that is checked out: the work behind `compare` and `bisect`.

`copies` checks a commit out in a private folder, and `isolation` sees to it that the copy is what gets
tested. A `bench` builds targets there once and runs them as often as asked. `speed` turns timings into
ratios. `comparison` and `interleaving` hold two sides against each other, and `bisection` searches a range.
Nothing here writes to the history.
"""
