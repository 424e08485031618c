"""A small C library with a matrix, and many ways to break it.

A kernel's exit status is a sum of terms that are all zero. Each term comes from another place: the kernel's
file, a header, a flag, the environment. A breakage makes one of them positive.
"""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from tests.helpers import edit, write_root

OPS = ("add", "mul")

KERNEL = """\
#include <OP.h>
#include <common.h>
int main(int argc, char **argv) {
    int in_kernel = 0;
    if (access(argv[1], 0) == 0) return 99; /* the device is busy, which is how a test is made flaky */
    return in_kernel + IN_OP_HEADER + COMMON_TERMS;
}
"""
COMMON = """\
#include <arch.h>
#include <linked.h>
#include <sdk.h>
#include <tuning.h>
int access(const char *, int);
char *getenv(const char *);
#ifndef FAULT
#define FAULT 0
#endif
#define IN_COMMON 0
#define COMMON_TERMS (FAULT + IN_COMMON + IN_ARCH + IN_LINKED + IN_SDK + IN_TUNING + CHIP + !!getenv("FAST_MATH"))
"""
INCLUDE_FOLDERS = ["-Ioverrides", "-Ilocal", "-Iinclude", "-Iarch", "-Igenerated"]
FILES = {
    "include/common.h": COMMON,
    "arch-good/arch.h": "#define IN_ARCH 0\n",
    "arch-bad/arch.h": "#define IN_ARCH 3\n",
    "no-overrides/nothing.h": "\n",
    "local/nothing.h": "\n",
    "shared/first.h": "#define IN_LINKED 0\n",
    "shared/second.h": "#define IN_LINKED 4\n",
    "generated/tuning.h": "#define IN_TUNING 0\n",
    "flags.rsp": "-O0 @more.rsp\n",
    "more.rsp": "-pipe @last.rsp\n",
    "last.rsp": "-w\n",
    "tools/wrapper.sh": '#!/bin/sh\nexec tools/inner.sh "$@"\n',
    "tools/inner.sh": '#!/bin/sh\nexec cc $BUILD_OPTIONS $extra_options "$@"\n',
    "check.sh": '#!/bin/sh\nexec "$@"\n',
    "Makefile": "include rules.mk\nOPTIONS = -O0\n",
    "rules.mk": "all:\n\ttools/wrapper.sh $(OPTIONS) $(CFLAGS) $(DEFINES) @flags.rsp "
    + " ".join(INCLUDE_FOLDERS)
    + " -MMD -MF $(OUT)/deps kernels/$(OP).c -o $(OUT)/test\n",
    ".gitignore": "/reports/\n/generated/\n/local/common.h\n",
    "../sdk-good/sdk.h": "#include <sdk_version.h>\n",
    "../sdk-good/sdk_version.h": "#define IN_SDK 0\n",
    "../sdk-bad/sdk.h": "#define IN_SDK 5\n",
    "../bin/nothing": "",
}
LINKS = {"arch": "arch-good", "overrides": "no-overrides", "include/linked.h": "../shared/first.h"}


@dataclass(frozen=True)
class Layout:
    """How the root is set up before anything breaks."""

    reuse: bool
    uses_make: bool
    in_git: bool
    has_second_chip: bool = False
    """The kernels are wrong on it, but the machine has only the first."""


def write_c_root(root, layout):
    files = dict(FILES)
    for op in OPS:
        files[f"kernels/{op}.c"] = KERNEL.replace("OP.h", f"{op}.h")
        files[f"include/{op}.h"] = "#define IN_OP_HEADER 0\n"
    for name, text in files.items():
        path = Path(os.path.normpath(root / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if name.endswith(".sh"):
            path.chmod(0o755)
    for name, target in LINKS.items():
        (root / name).symlink_to(target)

    defines = "-DCHIP={chip.error} -DUNUSED"
    if layout.uses_make:
        build = ["make", "-sr", "OP={op}", "OUT={out}", f"DEFINES={defines}"]
    else:
        build = ["tools/wrapper.sh", *defines.split(), "@flags.rsp", *INCLUDE_FOLDERS]
        build += ["-MMD", "-MF", "{out}/deps", "kernels/{op}.c", "-o", "{out}/test"]
    run = ["./check.sh", "{out}/test", "../busy-{op}"]
    # `reuse` is a promise that `sources` has what neither the arguments nor the depfile name.
    # Without it the lists are as careless as they can be, and one op claims what both read.
    sources = {
        "add": ["kernels/add.c", "include", "shared", "Makefile", "last.rsp"],
        "mul": ["kernels/mul.c"],
    }
    if layout.reuse:
        unnamed = ["tools", "Makefile", "rules.mk", "*.rsp"] if layout.uses_make else ["tools"]
        sources = {op: [f"kernels/{op}.c", *unnamed] for op in OPS}
    chips = ["first", "second"] if layout.has_second_chip else ["first"]
    write_root(
        root,
        axes={"chip": {"device": True, "values": {"first": {"error": 0}, "second": {"error": 7}}}},
        ops={op: {"chip": list(chips)} for op in OPS},
        backends={
            "command": {"settings": {"build": build, "run": run, "depfile": "deps", "reuse": layout.reuse}}
        },
        spaces={op: {"ops": [op], "sources": sources[op]} for op in OPS},
    )


def environment_of(root):
    """What the unbroken root needs."""
    return {"CPATH": str(root.parent / "sdk-good"), "PATH": f"{root.parent / 'bin'}:{os.environ['PATH']}"}


@dataclass
class Damage:
    """Each method named in `BREAKAGES` breaks `op`, and perhaps the other op too."""

    root: Path
    op: str
    error: int
    variables: dict = field(default_factory=dict)
    settings: dict = field(default_factory=lambda: {"device": "first"})

    def nothing(self):
        (self.root / "README.md").write_text("Prose changes no result.\n")

    # Files that git sees

    def kernel(self):
        edit(self.root / f"kernels/{self.op}.c", "in_kernel = 0", f"in_kernel = {self.error}")

    def kernel_with_its_old_size_and_time(self):
        before = (self.root / f"kernels/{self.op}.c").stat()
        self.kernel()
        os.utime(self.root / f"kernels/{self.op}.c", ns=(before.st_atime_ns, before.st_mtime_ns))

    def header(self):
        edit(self.root / f"include/{self.op}.h", "0", str(self.error))

    def common_header(self):
        edit(self.root / "include/common.h", "IN_COMMON 0", f"IN_COMMON {self.error}")

    def deleted_header(self):
        (self.root / f"include/{self.op}.h").unlink()

    def shadowing_header(self):
        (self.root / f"local/{self.op}.h").write_text(f"#define IN_OP_HEADER {self.error}\n")

    def header_behind_a_file_link(self):
        edit(self.root / "shared/first.h", "0", str(self.error))

    def header_behind_a_folder_link(self):
        edit(self.root / "arch-good/arch.h", "0", str(self.error))

    def file_link(self):
        self._relink("include/linked.h", "../shared/second.h")

    def folder_link(self):
        self._relink("arch", "arch-bad")

    def shadowing_folder_link(self):
        self._relink("overrides", "arch-bad")

    def response_file(self):
        edit(self.root / "flags.rsp", "-O0", self._flag)

    def nested_response_file(self):
        edit(self.root / "last.rsp", "-w", self._flag)

    def wrapper(self):
        edit(self.root / "tools/wrapper.sh", '"$@"', f'{self._flag} "$@"')

    def inner_wrapper(self):
        edit(self.root / "tools/inner.sh", '"$@"', f'{self._flag} "$@"')

    def mode_of_the_wrapper(self):
        (self.root / "tools/inner.sh").chmod(0o644)

    def mode_of_the_test(self):
        (self.root / "check.sh").chmod(0o644)

    def makefile(self):
        edit(self.root / "Makefile", "-O0", self._flag)

    def included_makefile(self):
        edit(self.root / "rules.mk", "$(OPTIONS)", self._flag)

    def flag_in_yaml(self):
        edit(self.root / "matrix/matrix.yaml", "-DUNUSED", self._flag)

    def attribute_in_yaml(self):
        edit(self.root / "matrix/matrix.yaml", "error: 0", f"error: {self.error}")

    # What is no part of a pull request

    def ignored_header(self):
        edit(self.root / "generated/tuning.h", "0", str(self.error))

    def ignored_shadowing_header(self):
        (self.root / "local/common.h").write_text(COMMON.replace("IN_COMMON 0", f"IN_COMMON {self.error}"))

    def header_outside_the_root(self):
        (self.root.parent / "sdk-good/sdk_version.h").write_text(f"#define IN_SDK {self.error}\n")

    def compiler_on_the_path(self):
        program = self.root.parent / "bin/cc"
        if not program.exists():
            program.write_text(f'#!/bin/sh\nexec {shutil.which("cc")} {self._flag} "$@"\n')
            program.chmod(0o755)

    def include_path_variable(self):
        self.variables["CPATH"] = str(self.root.parent / "sdk-bad")

    def cflags_variable(self):
        self.variables["CFLAGS"] = self._flag

    def variable_of_the_wrapper(self):
        self.variables["BUILD_OPTIONS"] = self._flag

    def lower_case_variable(self):
        self.variables["extra_options"] = self._flag

    def variable_of_the_test(self):
        self.variables["FAST_MATH"] = str(self.error)

    def device_option(self):
        self.settings["device"] = "first,second"

    @property
    def _flag(self):
        return f"-DFAULT={self.error}"

    def _relink(self, name, target):
        (self.root / name).unlink()
        (self.root / name).symlink_to(target)


_METHODS = [name for name, member in vars(Damage).items() if callable(member) and not name.startswith("_")]
BREAKAGES = _METHODS[_METHODS.index("kernel") :]
OF_FILES_IN_GIT = BREAKAGES[: BREAKAGES.index("ignored_header")]
NEEDS_MAKE = ("makefile", "included_makefile", "cflags_variable")
