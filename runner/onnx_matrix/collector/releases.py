"""Each runtime's releases, from the package index."""

import contextlib
from collections.abc import Mapping, Sequence

from onnx_matrix import index, runtimes
from onnx_matrix.cell import Build, Cell
from onnx_matrix.errors import NotOnIndex
from onnx_matrix.matrix import Catalogue


def _listing(cell: Cell, refresh: bool) -> Sequence[index.Release]:
    lists: list[Sequence[index.Release]] = []
    *earlier, current = runtimes.listed_packages(cell)
    for package in earlier:
        with contextlib.suppress(NotOnIndex):  # a mirror need not carry a runtime's former distributions
            lists.append(index.releases(package, refresh=refresh))
    lists.append(index.releases(current, refresh=refresh))
    if len(lists) == 1:
        return lists[0]
    from packaging.version import Version

    merged = {release.version: release for listed in lists for release in listed}
    return [merged[version] for version in sorted(merged, key=Version)]


def catalogue(builds: Mapping[str, Build] | None = None) -> Catalogue:
    return Catalogue(_listing, builds or {})
