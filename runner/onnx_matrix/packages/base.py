"""What the rest of the product asks of a package source."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from onnx_matrix.log import Log
from onnx_matrix.requirements import Requirements, Target


class Release(Protocol):
    @property
    def version(self) -> str: ...

    def is_regular(self, system: str) -> bool:
        """Whether a range, a prefix or `latest` can mean it on that system. Others run only when named."""


class Installation(NamedTuple):
    """A runtime that is ready to run on this machine."""

    interpreter: str
    site: str | None
    """The folder of installed packages; None where the interpreter brings its own."""
    packages: tuple[str, ...]
    """Each as `name==version`."""
    facts: dict[str, str]
    """What else identifies the files, such as the hashes of a build."""


class Replay(NamedTuple):
    """How a user installs a recorded environment again, without this product."""

    file_name: str
    file_text: str
    """Lists every package."""
    install: str
    """The command that installs what the file lists."""
    interpreter: str
    """The command that runs a script."""
    image: str
    """A public container image in which both commands work."""


class PackageSource(Protocol):
    """Met by the modules listed in `SOURCES`."""

    def releases(self, packages: Sequence[str], *, refresh: bool = False) -> Sequence[Release]:
        """List a runtime's releases, oldest first. `packages` are its names, the current one last."""

    def install(self, requirements: Requirements, target: Target, log: Log) -> Installation:
        """Install the runtime for a target that is like this machine, or raise `Unavailable`.

        Quick when it is there already. Its seals are left for the worker to check as it starts.
        """

    def worker_command(self, interpreter: str, program: str, site: str | None) -> list[str]:
        """Return the command that starts the worker in the folder `program`. Its settings follow it."""

    def install_line(self, package: str, version: str) -> str:
        """Return what a user types to install that release."""

    def replay(
        self, requirements: Requirements, target: Target, packages: Sequence[str], ran: Mapping[str, str]
    ) -> Replay:
        """Describe the environment of an outcome, given its `packages` and `ran`."""
