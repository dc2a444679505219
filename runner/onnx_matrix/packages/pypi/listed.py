"""What an index says of its files and releases."""

from onnx_matrix.record import Record


class File(Record):
    """A wheel or a source archive whose name an installer would take."""

    name: str
    version: str
    url: str
    sha256: str = ""
    """As the page states it; empty if it does not."""
    requires_python: str = ""
    uploaded: str = ""
    """The day, in ISO 8601; empty if it is not known."""
    yanked: bool = False

    @property
    def tags(self) -> str:
        """A wheel's tags, as `python-abi-platform`; empty for a source archive."""
        return wheel_tags(self.name) if self.name.endswith(".whl") else ""


class Release(Record):
    version: str
    wheels: tuple[str, ...] = ()
    """Each wheel's tags, as `python-abi-platform`."""
    requires_python: str = ""
    last_upload: str = ""
    yanked: bool = False
    prerelease: bool = False
    contents: str = ""
    """A digest of its files, which differs where an index has other files under the same version."""

    def is_regular(self, system: str) -> bool:
        """Whether a range, a prefix or `latest` can mean it on that system. Others run only when named."""
        if self.yanked or self.prerelease:
            return False
        windows_only = bool(self.wheels) and all("-win" in tags for tags in self.wheels)
        return system == "windows" or not windows_only


def wheel_tags(name: str) -> str:
    return "-".join(name.removesuffix(".whl").split("-")[-3:])
