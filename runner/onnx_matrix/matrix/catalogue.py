"""From a version as typed to releases."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from msgspec import field

from onnx_matrix import runtimes, versions
from onnx_matrix.cell import Build, Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import syntax
from onnx_matrix.packages import Release
from onnx_matrix.record import Record

# The releases of a cell's runtime, oldest first; with True, asked of the index again.
Listing = Callable[[Cell, bool], Sequence[Release]]


class NoSuchVersion(UsageError):
    """The list of releases lacks a version. A newer list, or another package's, may have it."""


class Catalogue(Record):
    """The releases and the named builds that a version can mean."""

    listing: Listing
    builds: Mapping[str, Build] = field(default_factory=dict)

    def cells(self, text: str) -> list[Cell]:
        """Return the cells that a cell string means, oldest first."""
        return self.resolve(syntax.parse(text))

    def cell(self, text: str) -> Cell:
        """Return the one cell that a cell string means. A range of several is refused."""
        cells = self.cells(text)
        if len(cells) > 1:
            remedy = f"Name one, such as {cells[-1]}."
            raise UsageError(f"'{text}' is {len(cells)} cells, and one is needed.", remedy)
        return cells[0]

    def resolve(self, typed: Cell) -> list[Cell]:
        """Return the cell on each release or build that its version, as typed, means."""
        if build := self._build(typed.version.strip()):
            return [replace(typed, version=build.name, build=build)]
        first, dots, last = syntax.split_at(typed.version, "..")
        if dots and self._build(first):
            raise UsageError(f"A range cannot start at the build '{first}'.", "A build can only end one.")
        if dots and (build := self._build(last)):
            to_latest = self.resolve(replace(typed, version=f"{first}.."))
            return [*to_latest, replace(typed, version=build.name, build=build)]
        try:
            chosen = self._versions(typed, self.listing(typed, False))
        except NoSuchVersion:  # it may have come out since the list was cached
            chosen = self._versions(typed, self.listing(typed, True))
        return [replace(typed, version=version) for version in chosen]

    def history(self, cell: Cell) -> list[Cell]:
        """Return the cell on every release that the product supports."""
        return self.resolve(cell.at(".."))

    def _build(self, name: str) -> Build | None:
        return next((build for key, build in self.builds.items() if key.lower() == name.lower()), None)

    def _versions(self, typed: Cell, releases: Sequence[Release]) -> list[str]:
        """Return the exact versions that a version, a prefix or a range means among `releases`."""
        first, dots, last = syntax.split_at(typed.version, "..")
        if not dots:
            newest = self._matching(first, typed, releases)[-1]
            return [releases[newest].version]
        start = self._matching(first, typed, releases)[0] if first else _oldest_supported(typed, releases)
        end = self._matching(last or "latest", typed, releases)[-1]
        if start > end:
            raise UsageError(f"The range {typed.version} runs backwards.", f"Write {last}..{first}.")
        # The ends may be pre-releases or yanked ones, since they were named.
        chosen = {start, end, *_regular(typed, releases)}
        return [releases[index].version for index in range(start, end + 1) if index in chosen]

    def _matching(self, word: str, typed: Cell, releases: Sequence[Release]) -> list[int]:
        """Return the indexes of the releases that a word means: itself, or else all that it begins."""
        wanted = plain_version(word)
        regular = _regular(typed, releases)
        if wanted == "latest":
            matches = regular[-1:]
        else:
            matches = [index for index, release in enumerate(releases) if release.version == wanted]
            if not matches:
                matches = [index for index in regular if releases[index].version.startswith(f"{wanted}.")]
        if not matches:
            raise self._no_match(word, typed, [releases[index].version for index in regular])
        return matches

    def _no_match(self, word: str, typed: Cell, listed: list[str]) -> UsageError:
        """Return the error for a word that means none of the versions `listed`."""
        wanted = plain_version(word)
        package = runtimes.listed_packages(typed)[-1]
        if wanted == "latest":
            message = f"{package} has only pre-releases, yanked ones and ones for another system."
            return NoSuchVersion(message, "Name one exactly.")
        if remedy := _remedy_for_notation(wanted):
            return UsageError(f"'{word}' is not a version.", remedy)
        if not wanted[:1].isdigit():
            remedy = nearest(word, ["latest", *self.builds])
            remedy += " Builds are named under builds: or with --build."
            return UsageError(f"'{word}' is not a version or a build.", remedy)
        older = [version for version in listed if versions.key(version) < versions.key(wanted)]
        newer = listed[len(older) :]
        neighbours = ", ".join(older[-2:] + newer[:2])
        return NoSuchVersion(f"{package} has no release {word}.", f"The nearest are {neighbours}.")


def _regular(cell: Cell, releases: Sequence[Release]) -> list[int]:
    """Return the indexes of the releases that a range, a prefix or `latest` can mean for this cell."""
    system = runtimes.target_of(cell).system
    return [index for index, release in enumerate(releases) if release.is_regular(system)]


def _oldest_supported(cell: Cell, releases: Sequence[Release]) -> int:
    """Return the index at which a range with no start begins."""
    runtime = runtimes.RUNTIMES[cell.runtime]
    oldest = versions.key(runtime.oldest_on_webgpu if cell.webgpu else runtime.oldest)
    for index in _regular(cell, releases):
        if versions.key(releases[index].version) >= oldest:
            return index
    return 0


def plain_version(word: str) -> str:
    """Return a version in lower case, without a leading `v` or `==`."""
    return re.sub(r"^(v|==)(?=\d)", "", word.strip().lower())


def _remedy_for_notation(word: str) -> str:
    """Say how to write here what is in the notation of pip, npm or habit. Empty for any other word."""
    if match := re.fullmatch(r"([\d.]+)\.[x*]", word):
        return f"Write {match[1]} for its newest release, or {match[1]}..{match[1]} for all of them."
    if match := re.fullmatch(r"(\d+\.[\d.]+) ?(?:-|to|:) ?(\d+\.[\d.]+)", word):
        return f"Write a range as {match[1]}..{match[2]}."
    if word.startswith(tuple("<>~^!=")) or word in ("*", "all"):
        return "Write a range as 1.18..1.20, 1.18.. or ..1.20; .. alone is every release."
    if re.match(r"[\d.]+[,; ]", word):
        return "List several as `versions: [1.18, 1.20]`, or give --on for each."
    return ""
