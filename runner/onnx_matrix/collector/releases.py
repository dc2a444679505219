"""Each runtime's releases, from its package source."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from onnx_matrix import runtimes, storage
from onnx_matrix.cell import Build, Cell
from onnx_matrix.errors import PackageIndexError, UsageError
from onnx_matrix.matrix import Catalogue, Matrix
from onnx_matrix.packages import Release


def _listing(cell: Cell, refresh: bool) -> Sequence[Release]:
    return runtimes.source_of(cell).releases(runtimes.listed_packages(cell), refresh=refresh)


def catalogue(builds: Mapping[str, Build] | None = None) -> Catalogue:
    return Catalogue(_listing, builds or {})


def catalogue_of(matrix: Matrix) -> Catalogue:
    """Return a catalogue with the matrix's builds, and no release newer than its plan knew."""

    def listing(cell: Cell, refresh: bool) -> Sequence[Release]:
        package = runtimes.listed_packages(cell)[-1]
        if package not in matrix.latest:
            return _listing(cell, refresh)
        for must_refresh in (refresh, True):  # this machine's list may be older than the plan's
            listed = _listing(cell, must_refresh)
            for position, release in enumerate(listed):
                if release.version == matrix.latest[package]:
                    return listed[: position + 1]
        raise UsageError(
            f"The plan has {package} {matrix.latest[package]}, which this index does not list.",
            "Use the same index on every machine.",
        )

    return Catalogue(listing, matrix.builds)


def latest_of(matrix: Matrix) -> dict[str, str]:
    """Return the newest release of each package that a run would ask for, the automatic golden's too."""
    cells = [Cell("ort", ""), Cell("reference", ""), *(cell for cell in matrix.cells if not cell.build)]
    by_package = {runtimes.listed_packages(cell)[-1]: cell for cell in cells}
    latest = {}
    for package, cell in by_package.items():
        with contextlib.suppress(PackageIndexError):
            latest[package] = catalogue_of(matrix).listing(cell, False)[-1].version
    return latest


class _PlanFile(msgspec.Struct):
    format: Literal[1]
    latest: dict[str, str]


def latest_in(path: Path) -> dict[str, str]:
    """Read each package's newest release from a file that `plan --json` wrote."""
    try:
        return msgspec.json.decode(storage.read_text(path), type=_PlanFile).latest
    except (OSError, msgspec.DecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(
            f"{path} is not a plan: {cause}.", "Make one with `onnx-matrix plan --json`."
        ) from None
