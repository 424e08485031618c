"""The `command` back end: any build and run commands, declared in YAML."""

from ck_matrix.backends.command.backend import CommandBackend

__all__ = ["CommandBackend"]
