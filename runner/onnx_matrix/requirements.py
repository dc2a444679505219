"""What a runtime asks of a platform. Neither side imports the other; they share this."""

from onnx_matrix.host import host_arch, host_system
from onnx_matrix.record import Record


class Requirements(Record):
    """What must be installed for a cell. Cells with equal requirements share an environment."""

    adapter: str
    """The module of the worker that drives the runtime."""
    package: str
    """The runtime's name in its package source."""
    version: str | None
    """None for a build, whose version is whatever it turns out to be."""
    source: str = "pypi"
    """A key of `packages.SOURCES`."""
    also: tuple[str, ...] = ()
    """Further packages, in the source's notation, such as pins that the runtime should have declared."""
    env: tuple[tuple[str, str], ...] = ()
    """Set for the installer and for the worker."""
    gpu: bool = False
    browser: bool = False
    """It runs in a browser that has WebGPU."""
    recipe: str = "cpu"
    """Which of images/ a container is built from."""

    # A build sets one of these.
    wheel: str | None = None
    index: str | None = None
    """The only place that the runtime may come from."""
    interpreter: str | None = None
    image: str | None = None

    # The rest is for PyPI alone.
    python: str | None = None
    """A minor version that the user asked for."""
    extras: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    """Further distributions that are the runtime itself. A build's index must have them at its version."""
    extra_index: str | None = None
    """Where the runtime's makers keep what is not on the user's index."""
    no_wheel_remedy: str = ""
    """What to try when the release has no wheel for the machine."""
    dated: bool = True
    """Resolve dependencies as they stood on the day after the release."""
    without: tuple[str, ...] = ()
    """Dependencies that must not be installed."""
    sdists: tuple[str, ...] = ()
    """Packages that have no wheel on the index and may be built."""

    @property
    def label(self) -> str:
        return f"{self.package} {self.version or 'build'}"


class Target(Record):
    """Where a cell is to run."""

    arch: str
    cpu: str | None = None
    via: str | None = None
    cuda: bool = False
    variables: tuple[tuple[str, str], ...] = ()
    """Environment variables that the cell sets for its worker."""
    os: str | None = None
    """`linux`, `macos` or `windows`. None is this machine's."""

    @property
    def system(self) -> str:
        return self.os or host_system()

    @property
    def is_like_host(self) -> bool:
        """Whether programs for this machine's system and architecture run there."""
        return self.system == host_system() and self.arch == host_arch()
