"""What a runtime asks of a platform. Neither side imports the other; they share this."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Requirements:
    """What must be installed for a cell. Cells with equal needs share an environment."""

    adapter: str
    """The module in worker/adapters that drives the runtime."""
    package: str
    """The runtime's distribution. Its wheels decide which Pythons can serve."""
    version: str | None
    """None for a build, whose version is whatever it turns out to be."""
    extras: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    """Further requirements, such as pins that the package should have declared."""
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
    env: tuple[tuple[str, str], ...] = ()
    """Set for the installer and for the worker."""
    python: str | None = None
    """A minor version that the user asked for."""
    gpu: bool = False
    recipe: str = "cpu"
    """Which of images/ a container is built from."""
    recipe_args: tuple[tuple[str, str], ...] = ()
    wheel: str | None = None
    index: str | None = None
    """A build's index: the only place that the runtime may come from."""
    interpreter: str | None = None
    image: str | None = None

    @property
    def label(self) -> str:
        return f"{self.package} {self.version or 'build'}"


@dataclass(frozen=True)
class Target:
    """Where a cell is to run."""

    arch: str
    cpu: str | None = None
    via: str | None = None
    cuda: bool = False
    variables: tuple[tuple[str, str], ...] = ()
    """Environment variables that the cell sets for its worker."""
