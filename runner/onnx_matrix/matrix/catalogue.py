"""From a version as typed to releases."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from onnx_matrix import runtimes, versions
from onnx_matrix.cell import Build, Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import syntax
from onnx_matrix.packages import Release

# The releases of a cell's runtime, oldest first; with True, asked of the index again.
Listing = Callable[[Cell, bool], Sequence[Release]]


class NoSuchVersion(UsageError):
    pass


@dataclass(frozen=True)
class Catalogue:
    listing: Listing
    builds: Mapping[str, Build] = field(default_factory=dict)

    def cells(self, text: str) -> list[Cell]:
        return self.resolve(syntax.parse(text))

    def cell(self, text: str) -> Cell:
        found = self.cells(text)
        if len(found) > 1:
            raise UsageError(
                f"'{text}' is {len(found)} cells, and one is needed.", f"Name one, such as {found[-1]}."
            )
        return found[0]

    def resolve(self, typed: Cell) -> list[Cell]:
        if build := self._build(typed.version.strip()):
            return [replace(typed, version=build.name, build=build)]
        first, dots, last = (word.strip() for word in typed.version.partition(".."))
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
        """The cell on every release that the product supports."""
        return self.resolve(cell.at(".."))

    def _build(self, name: str) -> Build | None:
        return next((build for key, build in self.builds.items() if key.lower() == name.lower()), None)

    def _versions(self, typed: Cell, releases: Sequence[Release]) -> list[str]:
        first, dots, last = (word.strip() for word in typed.version.partition(".."))
        if not dots:
            return [releases[self._matching(first, typed, releases)[-1]].version]
        system = runtimes.target_of(typed).system
        oldest = versions.key(runtimes.RUNTIMES[typed.runtime].oldest)
        supported = (
            i for i, r in enumerate(releases) if versions.key(r.version) >= oldest and r.is_regular(system)
        )
        start = self._matching(first, typed, releases)[0] if first else next(supported, 0)
        end = self._matching(last or "latest", typed, releases)[-1]
        if start > end:
            raise UsageError(f"The range {typed.version} runs backwards.", f"Write {last}..{first}.")
        return [
            r.version
            for i, r in enumerate(releases[start : end + 1], start)
            if r.is_regular(system) or i in (start, end)
        ]

    def _matching(self, word: str, typed: Cell, releases: Sequence[Release]) -> list[int]:
        """Indexes into `releases`."""
        wanted = plain_version(word)
        system = runtimes.target_of(typed).system
        regular = [i for i, release in enumerate(releases) if release.is_regular(system)]
        found = (
            regular[-1:]
            if wanted == "latest"
            else [i for i, release in enumerate(releases) if release.version == wanted]
            or [i for i in regular if releases[i].version.startswith(f"{wanted}.")]
        )
        if found:
            return found
        package = runtimes.listed_packages(typed)[-1]
        if wanted == "latest":
            raise NoSuchVersion(
                f"{package} has only pre-releases, yanked ones and ones for another system.",
                "Name one exactly.",
            )
        if remedy := _foreign_notation(wanted):
            raise UsageError(f"'{word}' is not a version.", remedy)
        if not wanted[:1].isdigit():
            remedy = nearest(word, ["latest", *self.builds])
            raise UsageError(
                f"'{word}' is not a version or a build.",
                f"{remedy} Builds are named under builds: or with --build.",
            )
        listed = [releases[i].version for i in regular]
        below = [version for version in listed if versions.key(version) < versions.key(wanted)]
        neighbours = below[-2:] + listed[len(below) :][:2]
        raise NoSuchVersion(f"{package} has no release {word}.", f"The nearest are {', '.join(neighbours)}.")


def plain_version(word: str) -> str:
    return re.sub(r"^(v|==)(?=\d)", "", word.strip().lower())


def _foreign_notation(word: str) -> str:
    """How to write here what pip, npm or habit writes otherwise."""
    if match := re.fullmatch(r"([\d.]+)\.[x*]", word):
        return f"Write {match[1]} for its newest release, or {match[1]}..{match[1]} for all of them."
    if match := re.fullmatch(r"(\d+\.[\d.]+) ?(?:-|to|:) ?(\d+\.[\d.]+)", word):
        return f"Write a range as {match[1]}..{match[2]}."
    if word.startswith(tuple("<>~^!=")) or word in ("*", "all"):
        return "Write a range as 1.18..1.20, 1.18.. or ..1.20; .. alone is every release."
    if re.match(r"[\d.]+[,; ]", word):
        return "List several as `versions: [1.18, 1.20]`, or give --on for each."
    return ""
