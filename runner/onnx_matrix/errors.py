"""Every error that a user can meet, each with its code and its remedy."""

from collections.abc import Iterable


class MatrixError(Exception):
    """Stops a command. `code` is for programs; `message` and `remedy` are for people."""

    exit_code = 2
    code = "usage"

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()


class UsageError(MatrixError):
    """The command line, or a cell string, asks for something impossible."""


class MatrixFileError(MatrixError):
    code = "bad-matrix"


class ModelError(MatrixError):
    code = "bad-model"


class InputError(MatrixError):
    code = "bad-input"


class StoredFileError(MatrixError):
    """A results folder or a recorded golden is damaged, stale or from a newer release."""

    code = "bad-stored-file"


class PackageIndexError(MatrixError):
    code = "no-index"


class NotOnIndex(PackageIndexError):
    """The index answers, and lacks the package."""


class SystemRefused(MatrixError):
    """A full disk, or a folder that may not be written."""

    code = "system"


class ClusterError(MatrixError):
    code = "no-scheduler"


class OwnFault(MatrixError):
    exit_code = 4
    code = "internal"


class Unavailable(Exception):
    """A cell cannot be had. It costs that cell's results, not the command."""

    def __init__(self, reason: str, detail: str, log: str = "") -> None:
        super().__init__(reason, detail, log)
        self.reason = reason
        self.detail = detail
        self.log = log

    def __str__(self) -> str:
        return self.detail


def nearest(word: str, valid: Iterable[str]) -> str:
    """A remedy for a misspelt word: the closest spelling, or else the choices."""
    import difflib

    choices = list(valid)
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.6)
    if close:
        return f"Did you mean '{by_lower[close[0]]}'?"
    if not choices:
        return "There is none to choose from."
    return f"Choose from: {', '.join(choices[:12])}{', ...' if len(choices) > 12 else ''}."
