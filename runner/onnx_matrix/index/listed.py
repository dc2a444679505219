"""What an index says of one release."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    version: str
    wheels: tuple[str, ...] = ()
    """Each wheel's tags, as `python-abi-platform`."""
    requires_python: str = ""
    last_upload: str = ""
    yanked: bool = False
    prerelease: bool = False
