"""Ask a compiler what it is, which flags it takes, and what would go into its output.

Every question is put with an empty program in a scratch folder, and only once.
"""

from __future__ import annotations

import hashlib
import json
import logging
import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ck_matrix.backends.environment import variables_of_toolchain
from ck_matrix.backends.process import Finished, execute, prerequisites
from ck_matrix.files import file_digest

__all__ = ["EMPTY_PROGRAM", "CompilerProbe"]

EMPTY_PROGRAM = "empty.cpp"
_SCRATCH = "<scratch>"
_TIMEOUT_SECONDS = 300
# Some of AMD's releases say "AMD clang version", and others only name their repository or tag.
_AMD_VERSION = re.compile(r"AMD clang|/ROCm/|/RadeonOpenCompute/|\broc-\d")
_SEARCH_LIST = re.compile(r'^#include "\.\.\." search starts here:$(.*?)^End of search list', re.M | re.S)
_MISSING_FOLDER = re.compile(r'^ignoring nonexistent directory "(/.*)"$', re.M)
# `-###` prints each word bare, or in quotes with backslash escapes.
_WORD = re.compile(r'"((?:\\.|[^"\\\n])*)"|(\S+)')
_log = logging.getLogger(__name__)


class CompilerProbe:
    def __init__(self) -> None:
        self._answers: dict[tuple[str, ...], Finished] = {}
        self._digests: dict[str, str] = {}

    def ask(self, *command: str) -> Finished:
        """Run `command` beside `EMPTY_PROGRAM`."""
        if command not in self._answers:
            with tempfile.TemporaryDirectory(prefix="ck-matrix-") as name:
                scratch = Path(name).resolve()
                (scratch / EMPTY_PROGRAM).write_text("int main() { return 0; }\n")
                # With TMPDIR there, every random name in the output can be told by its folder.
                environment = {**os.environ, "TMPDIR": str(scratch), "LC_ALL": "C"}
                answer = execute(
                    command, scratch, log=False, timeout=_TIMEOUT_SECONDS, environment=environment
                )
            self._answers[command] = replace(answer, output=answer.output.replace(str(scratch), _SCRATCH))
        return self._answers[command]

    def version(self, compiler: str) -> str:
        return self.ask(compiler, "--version").output

    def is_from_amd(self, compiler: str) -> bool:
        return _AMD_VERSION.search(self.version(compiler)) is not None

    def passes(self, compile_command: Sequence[str]) -> tuple[tuple[str, ...], ...]:
        """The flags that select each pass over a source.

        clang reads a HIP source once for the host and once for the device. Every clang knows these flags,
        so a compiler that rejects them is another, and reads a source once.
        """
        if self._preprocess(compile_command, ("--cuda-device-only",)).code:
            return ((),)
        return (("--cuda-host-only",), ("--cuda-device-only",))

    def include_folders(self, compile_command: Sequence[str]) -> tuple[str, ...]:
        """Where the compiler looks for headers, whoever told it to. Folders that are missing count too."""
        folders = []
        for pass_flags in self.passes(compile_command):
            report = self._preprocess(compile_command, pass_flags).output
            for search_list in _SEARCH_LIST.findall(report):
                folders += re.findall(r"^ (/.*)", search_list, re.M)
            folders += _MISSING_FOLDER.findall(report)
        return tuple(dict.fromkeys(folders))

    def identity(self, compile_command: Sequence[str], link_command: Sequence[str]) -> str:
        """A digest of all that the two commands bring to a build, apart from its sources.

        The command line does not show it all: the compiler may be a wrapper script, and flags may come from
        response files, config files or the environment. So the compiler is asked with `-###` what it would
        really run. The answer goes into the digest, with the content of the files that it names.
        """
        words = []
        for command in ([*compile_command, "-c"], link_command):
            answer = self.ask(*command, "-###", EMPTY_PROGRAM)
            if answer.code:
                _log.warning("No build will be reused: with -###, %s ended with %s", command[0], answer)
                return uuid.uuid4().hex  # equal to no earlier identity
            words += _lasting_words(answer.output)

        # Among the files are the real compiler, the linker and the device libraries.
        files = [link_command[0], *words, *_static_libraries(words)]
        # Some compilers pass a response file on without expanding it.
        for word in (*compile_command, *link_command):
            if word.startswith("@"):
                files.append(word[1:])
        # Even an empty HIP program reads the version headers of HIP and of the C++ library.
        for pass_flags in self.passes(compile_command):
            files += prerequisites(self.ask(*compile_command, *pass_flags, "-M", EMPTY_PROGRAM).output)

        # Some variables act inside the compiler, and leave no trace in the commands.
        variables = {name: os.environ[name] for name in variables_of_toolchain()}
        content = json.dumps([words, self._digest_files(files), variables], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    def _preprocess(self, compile_command: Sequence[str], pass_flags: Sequence[str]) -> Finished:
        # `-v` prints the search list. The dependencies go to a file, to keep them out of that output.
        return self.ask(*compile_command, *pass_flags, "-v", "-M", "-MF", "empty.d", EMPTY_PROGRAM)

    def _digest_files(self, words: Iterable[str]) -> dict[str, str]:
        """The digest of each word that is the absolute path of a file."""
        digests = {}
        for word in words:
            if word not in self._digests and word.startswith("/") and os.path.isfile(word):  # noqa: PTH113
                self._digests[word] = file_digest(Path(word))
            if word in self._digests:
                digests[word] = self._digests[word]
        return digests


def _lasting_words(commands: str) -> list[str]:
    """The words of the output of `-###`, without those that differ from one call to the next."""
    words = []
    for quoted, bare in _WORD.findall(commands):
        word = re.sub(r"\\(.)", r"\1", quoted) or bare
        # clang derives the id of a compilation unit from the source's absolute path.
        if _SCRATCH not in word and not word.startswith("-cuid="):
            words.append(word)
    return words


def _static_libraries(words: Sequence[str]) -> list[str]:
    """Each archive that a `-l` could mean. Shared libraries are left out, since a run loads them afresh."""
    folders = [word[2:] for word in words if word.startswith("-L")]
    libraries = []
    for word in words:
        if word.startswith("-l"):
            libraries += [f"{folder}/lib{word[2:]}.a" for folder in folders]
    return libraries
