"""The repository that holds the code under test, and private copies of its commits."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ck_matrix import git
from ck_matrix.drivers import checkout_under_test, declared_drivers
from ck_matrix.errors import InputError
from ck_matrix.run.options import RunOptions

__all__ = ["CodeRepository", "CommitCopy"]


@dataclass(frozen=True, slots=True)
class CommitCopy:
    """One commit, checked out away from the user's working tree."""

    commit: str
    top: Path
    original_top: Path
    root: Path
    """Where the matrix is: in the copy, unless the back end tests a checkout outside the root."""
    options: RunOptions
    """The user's, with the back end's checkout replaced by the copy."""


@dataclass(frozen=True, slots=True)
class CodeRepository:
    """That of the back end's checkout if it has one, and else that of the root."""

    top: Path
    root: Path
    checkout: Path | None = None
    checkout_option: str = ""

    @classmethod
    def of(cls, root: Path, driver: str, settings: Mapping[str, str]) -> CodeRepository:
        checkout, option = checkout_under_test(driver, settings), ""
        declaration = declared_drivers().get(driver)
        if declaration and declaration.find_checkout:
            if not declaration.checkout_option:
                raise InputError(
                    f"the driver {driver} cannot be pointed at a copy: it has no `checkout_option`"
                )
            option = declaration.checkout_option
            if checkout is None:
                raise InputError(f"the driver {driver} tests a checkout; name it with --set {option}=PATH")
        tested = checkout or root
        if not git.head_of(tested):
            raise InputError(f"{tested} is not committed to a git repository")
        return cls(git.top_of(tested), root.resolve(), checkout and checkout.resolve(), option)

    def find(self, ref: str) -> str:
        """The whole hash."""
        if commit := git.find_commit(self.top, ref):
            return commit
        raise git.unknown_ref(self.top, f"unknown git ref {ref!r} in {self.top}")

    def check_out(self, commit: str, folder: Path, options: RunOptions) -> CommitCopy:
        """`folder` is new, or held an earlier copy."""
        if options.scheduler:
            raise InputError("commits are built and run on this machine, so --scheduler cannot be used")
        folder = folder.resolve()
        git.check_out_copy(self.top, commit, folder)
        if self.checkout is None:
            return CommitCopy(commit, folder, self.top, folder / self.root.relative_to(self.top), options)

        checkout = folder / self.checkout.relative_to(self.top)
        options = dataclasses.replace(
            options, settings={**options.settings, self.checkout_option: str(checkout)}
        )
        # A root that is committed beside the code changes with it.
        root = self.root
        if root.is_relative_to(self.top) and git.head_of(root) and git.top_of(root) == self.top:
            root = folder / root.relative_to(self.top)
        return CommitCopy(commit, folder, self.top, root, options)
