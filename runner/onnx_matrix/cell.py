"""A cell: one runtime, version, platform and set of options."""

from dataclasses import replace
from urllib.parse import unquote

from onnx_matrix.host import host_arch, host_system
from onnx_matrix.record import Record

# These choose where a cell runs; every other option goes to the runtime.
PLATFORM_OPTIONS = ("cpu", "python", "via")
# An option whose key starts so sets an environment variable.
VARIABLE_PREFIX = "env."
# An option whose key starts so is an entry of the session's config.
CONFIG_PREFIX = "config."
# The user names the rest of these keys. They keep their letter case, and their values have escapes.
OPEN_PREFIXES = (VARIABLE_PREFIX, CONFIG_PREFIX)
DEFAULT_ARM_CPU = "neoverse-n1"
# The system that each value of `via=` runs. `native` runs this machine's.
_SYSTEM_OF_VIA = {"docker": "linux", "qemu": "linux", "wine": "windows"}


def system_via(via: str) -> str:
    """Return the system that a platform's workers run on."""
    return _SYSTEM_OF_VIA.get(via) or host_system()


class Build(Record):
    """Something that is not a release on the index. One of wheel, index, python and image is set."""

    name: str
    wheel: str | None = None
    index: str | None = None
    python: str | None = None
    image: str | None = None
    version: str | None = None
    """With `index`, the version to take from it; otherwise its newest."""


class Cell(Record):
    """Holds only what was asked for, so that it prints as it was asked."""

    runtime: str
    version: str
    arch: str | None = None
    cuda: bool = False
    options: tuple[tuple[str, str], ...] = ()
    build: Build | None = None
    os: str | None = None
    """`linux`, `macos` or `windows`."""
    webgpu: bool = False

    def __str__(self) -> str:
        return "/".join([f"{self.runtime}@{self.version}", *self.qualifiers()])

    def qualifiers(self) -> list[str]:
        """The parts after the version."""
        parts = []
        if self.os:
            parts.append(self.os)
        if self.arch:
            parts.append(self.arch)
        if self.cuda:
            parts.append("cuda")
        if self.webgpu:
            parts.append("webgpu")
        return parts + [f"{key}={value}" for key, value in self.options]

    @property
    def series(self) -> str:
        """The cell's name without its version, which all its releases share."""
        return "/".join([self.runtime, *self.qualifiers()])

    @property
    def fixed_os(self) -> str | None:
        """The system that the cell names, or that alone can run it as it asks. Otherwise None."""
        if self.os:
            return self.os
        if system := _SYSTEM_OF_VIA.get(self.option("via") or ""):
            return system
        is_image = self.build is not None and self.build.image is not None
        return "linux" if is_image or self.option("cpu") else None

    @property
    def real_os(self) -> str:
        return self.fixed_os or host_system()

    @property
    def real_arch(self) -> str:
        return self.arch or host_arch()

    def option(self, key: str) -> str | None:
        return dict(self.options).get(key)

    def variables(self) -> dict[str, str]:
        """What the `env.NAME=VALUE` options set, with the escapes in the values undone."""
        return self._entries(VARIABLE_PREFIX)

    def config_entries(self) -> dict[str, str]:
        """What the `config.KEY=VALUE` options set, with the escapes in the values undone."""
        return self._entries(CONFIG_PREFIX)

    def _entries(self, prefix: str) -> dict[str, str]:
        return {
            key.removeprefix(prefix): unquote(value) for key, value in self.options if key.startswith(prefix)
        }

    def with_options(self, **changes: str | None) -> "Cell":
        """A copy with these options set, or removed where None."""
        merged = dict(self.options) | changes
        options = [(key, value) for key, value in merged.items() if value is not None]
        return replace(self, options=tuple(sorted(options)))

    def at(self, version: str) -> "Cell":
        """The same platform and options on another release."""
        return replace(self, version=version, build=None)
