"""Read `sampling/`: the op weights and the tiers."""

from __future__ import annotations

from collections.abc import Collection
from fractions import Fraction

from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.files import Tree
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map
from ck_matrix.load.schema import tiers_schema, weights_schema
from ck_matrix.load.validate import Faults, check_format, read_document, validate
from ck_matrix.model.axes import Names
from ck_matrix.model.matrix import BUILT_IN_TIERS, Tier, Weight

__all__ = ["TIERS_FILE", "WEIGHTS_FILE", "read_tiers", "read_weights"]

WEIGHTS_FILE = "sampling/op_weights.json"
TIERS_FILE = "sampling/tiers.yaml"


def read_weights(files: Tree, ops: Names, faults: Faults) -> dict[str, Weight]:
    if not files.has(WEIGHTS_FILE):
        return {}
    document = read_document(files, WEIGHTS_FILE, faults)
    validate(document, weights_schema(), faults)
    if document.text("version", "1").partition(".")[0] != "1":
        raise InputError("this release reads version 1.0", document["version"].location)
    weights: dict[str, Weight] = {}
    for name, number in document.section("weights").items():
        with faults.catching():
            op = ops.find(name, name.location)
            if op in weights:
                raise InputError(
                    f"{op} already has a weight, on line {weights[op].location.line}", name.location
                )
            # Through its decimal text, 0.1 is exactly a tenth, so budgets divide the same way everywhere.
            weights[op] = Weight(Fraction(repr(number.number)), number.strip(), name.location)
    return weights


def read_tiers(files: Tree, backends: Collection[str], vocabulary: Vocabulary) -> dict[str, Tier]:
    """The built-in tiers, changed and added to by the file."""
    faults = vocabulary.faults
    tiers = dict(BUILT_IN_TIERS)
    found = [name for name in files.names("sampling") if name.lower() in (TIERS_FILE, "sampling/tiers.yml")]
    if not found:
        return tiers
    if len(found) > 1:
        raise InputError(f"there is {found[0]} too; keep one", Location(files.label(found[1])))
    document = read_document(files, found[0], faults)
    check_format(document)
    validate(document, tiers_schema(), faults)
    for name, entry in document.section("tiers").items():
        tier = tiers.get(name, Tier(str(name), "weighted"))
        # `budget` is one number, or a number for each back end.
        budget = entry.get("budget", Map())
        budgets = budget if isinstance(budget, Map) else {"default": budget}
        by_backend = dict(tier.budget)
        for backend, number in budgets.items():
            if backend not in ("default", *backends):
                faults.add(unknown("back end", backend, ["default", *backends]), number.location)
            by_backend[str(backend)] = number.number
        tiers[str(name)] = Tier(
            str(name),
            entry.text("method", tier.method),
            by_backend,
            entry["strength"].number if "strength" in entry else tier.strength,
            _devices_to_verify(entry, vocabulary),
        )
    return tiers


def _devices_to_verify(entry: Map, vocabulary: Vocabulary) -> tuple[str, ...]:
    if "verify" not in entry:
        return ()
    for axis in vocabulary.axes.values():
        if axis.is_device:
            return vocabulary.find_all(entry["verify"], axis.find)
    raise InputError("`verify` names devices, and no axis has `device: true`", entry["verify"].location)
