"""Which wheels run on a machine, and under which Python."""

from collections.abc import Iterable

from msgspec import field

from onnx_matrix import host, versions
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_system
from onnx_matrix.packages import pythons
from onnx_matrix.packages.pypi import Release
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements

_MINORS = range(8, 20)
# The names that wheels used for these versions of glibc before PEP 600.
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


class Machine(Record):
    """What the wheels must run on."""

    arch: str
    system: str = field(default_factory=host_system)
    glibc: str | None = None
    """The C library of a Linux that is not the host's own system; None for the host."""
    python: str | None = None
    """The minor version, where the machine has only one."""

    @property
    def cpu(self) -> str:
        """The architecture as Linux and uv spell it."""
        return "aarch64" if self.arch == "arm64" else self.arch


def _platforms(machine: Machine) -> list[str]:
    """The platform tags that the machine accepts, best first."""
    from packaging import tags

    if machine.glibc:
        return _manylinux(int(machine.glibc.partition(".")[2]), machine.cpu)
    if machine.system == "macos":
        return list(tags.mac_platforms(arch=machine.arch))
    if machine.system == "windows":
        return ["win_arm64" if machine.arch == "arm64" else "win_amd64"]
    if glibc := host.glibc():
        return _manylinux(glibc[1], machine.cpu)
    return list(tags.platform_tags())


def _manylinux(newest: int, cpu: str) -> list[str]:
    """List the tags for glibc 2.`newest`. `packaging` can do so only for the machine that it runs on."""
    names = []
    for minor in range(newest, 4, -1):
        names.append(f"manylinux_2_{minor}_{cpu}")
        if minor in _OLD_NAMES:
            names.append(f"{_OLD_NAMES[minor]}_{cpu}")
    return [*names, f"linux_{cpu}"]


def ranks(wheels: Iterable[str], machine: Machine, minor: str) -> dict[str, int]:
    """Of these wheels' tags, those that run under that Python, each with its rank. The lowest is best."""
    return _ranks(wheels, _platforms(machine), minor)


def _ranks(wheels: Iterable[str], platforms: list[str], minor: str) -> dict[str, int]:
    from packaging import tags

    parsed = {wheel: tags.parse_tag(wheel) for wheel in wheels}
    offered = {tag.platform for its_tags in parsed.values() for tag in its_tags}
    # Only for speed. An empty list would stand for this interpreter's own platforms.
    platforms = [name for name in platforms if name in offered] or ["any"]
    version = versions.numbers(minor)
    interpreter = f"cp{minor.replace('.', '')}"
    accepted = [
        *tags.cpython_tags(version, [interpreter], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    ]
    best_ranks: dict[str, int] = {}
    for rank, tag in enumerate(accepted):
        for wheel, its_tags in parsed.items():
            if tag in its_tags:
                best_ranks.setdefault(wheel, rank)
    return best_ranks


def python_minors(release: Release, machine: Machine) -> list[str]:
    """The Pythons that a release has a wheel for. Its tags decide: its metadata can promise more."""
    from packaging.specifiers import SpecifierSet

    allowed = SpecifierSet(release.requires_python)
    minors = [f"3.{minor}" for minor in _MINORS if f"3.{minor}.99" in allowed]
    if not release.wheels:  # a source archive may build for any
        return minors
    platforms = _platforms(machine)
    return [minor for minor in minors if _ranks(release.wheels, platforms, minor)]


def choose_python(requirements: Requirements, machine: Machine, release: Release) -> str:
    """The minor version to install for. Raises `Unavailable` if the release has no wheel that fits."""
    minors = python_minors(release, machine)
    if not minors:
        offered = ", ".join(sorted({wheel.rpartition("-")[2] for wheel in release.wheels})) or "none"
        detail = f"{requirements.label} has no wheel for {machine.system} on {machine.arch}."
        if machine.system != "linux" and "linux" in offered:
            detail += " Add /linux to the cell for its Linux build."
        remedy = requirements.no_wheel_remedy or f"It has wheels for: {offered}."
        raise Unavailable(Reason.NO_WHEEL, f"{detail} {remedy}")
    asked = requirements.python or machine.python
    if asked and asked not in minors:
        raise Unavailable(
            Reason.NO_WHEEL,
            f"{requirements.label} has no wheel for Python {asked}, only {', '.join(minors)}.",
        )
    if machine.system == "windows" and host_system() != "windows":
        return asked or pythons.ranked(minors)[0]  # this machine's own Pythons are of no use to Wine
    return asked or pythons.best_of(minors)
