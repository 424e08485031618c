"""Everything that is particular to Composable Kernel (CK).

`backend` builds and runs a checkout's kernels, `exports` writes plans for CK's own CMake and CI, `drift`
compares the matrix with a checkout, and `config` reads CK's config files. This module only declares them.
"""

from ck_matrix.ck.checkout import named_checkout
from ck_matrix.drivers import Driver, DriverOption, ExportFormat

__all__ = ["DISPATCHER_DRIVER", "DRIVER"]

_CK_ROOT = DriverOption("ck_root", "The CK checkout, for the ck back ends; or set CK_ROOT.", is_path=True)

DRIVER = Driver(
    backend="ck_matrix.ck.backend:CkBackend",
    options=(_CK_ROOT,),
    exports=(
        ExportFormat(
            "cmake",
            "CK's configure command for each gfx, with what the notes need. PLAN is optional.",
            writer="ck_matrix.ck.exports.cmake:cmake_commands",
        ),
        ExportFormat(
            "ninja",
            "Covering configs, target lists, and a script that has CK's CMake build them.",
            writer="ck_matrix.ck.exports.cmake:ninja_builds",
            recogniser="ck_matrix.ck.exports.cmake:is_ninja_export",
        ),
        ExportFormat(
            "manifests",
            "CK's chosen_instances files.",
            writer="ck_matrix.ck.exports.sampling:manifests",
            recogniser="ck_matrix.ck.exports.sampling:is_manifest_export",
        ),
        ExportFormat(
            "budgets",
            "CK's budget files.",
            writer="ck_matrix.ck.exports.sampling:budgets",
            recogniser="ck_matrix.ck.exports.sampling:is_budget_export",
        ),
    ),
    find_checkout=named_checkout,
    checkout_option=_CK_ROOT.name,
)

DISPATCHER_DRIVER = Driver(
    backend="ck_matrix.ck.backend:CkDispatcherBackend",
    options=(_CK_ROOT,),
    find_checkout=named_checkout,
    checkout_option=_CK_ROOT.name,
)
