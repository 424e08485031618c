"""Small tables to import, and what came of them."""

from ck_matrix.resolve.cells import supported_cells


def markdown(*lines):
    header, *rows = (f"| {line} |\n" for line in lines)
    return header + "|-" * (header.count("|") - 1) + "|\n" + "".join(rows)


def axes_of(imported):
    return {name: list(axis.values) for name, axis in imported.matrix.axes.items()}


def cells_of(imported):
    return list(map(str, supported_cells(imported.matrix)))


def losses_of(imported):
    return [f"{fault.location.line}: {fault.message}" for fault in imported.unplaced]


def warnings_of(imported):
    return [f"{fault.location.line}: {fault.message}" for fault in imported.warnings]
