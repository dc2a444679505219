"""A build's own wheels, known by their hashes. The installer is handed these files, and never picks them."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage, versions
from onnx_matrix.errors import PackageIndexError, Unavailable
from onnx_matrix.packages import pypi
from onnx_matrix.packages.pypi import File, Release, compatibility
from onnx_matrix.packages.pypi.compatibility import Machine
from onnx_matrix.packages.pypi.indexes import local_path
from onnx_matrix.packages.pypi.listed import wheel_tags
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements

_INDEX_SECONDS = 20


class Wheel(Record):
    name: str
    sha256: str
    url: str


class Choice(Record):
    """What a build comes to on one machine."""

    version: str | None
    python: str
    wheels: tuple[Wheel, ...]
    """The runtime's, then those of its other parts."""

    @property
    def facts(self) -> dict[str, str]:
        return {"wheel": " ".join(wheel.sha256 for wheel in self.wheels)}


def is_build(requirements: Requirements) -> bool:
    return bool(requirements.wheel or requirements.index)


def choose(requirements: Requirements, machine: Machine) -> Choice:
    """Find the build's wheels for the machine, afresh. Raises `Unavailable` or `PackageIndexError`."""
    if requirements.wheel:
        return _choose_file(Path(requirements.wheel), requirements, machine)
    from onnx_matrix.packages.pypi.session import NoAnswer

    asked = (
        storage.without_passwords(requirements.index or ""),
        requirements.package,
        requirements.version,
        requirements.python,
    )
    note = storage.cache_root() / "digests" / storage.digest(asked, machine)
    try:
        choice = _choose_from_index(requirements, machine)
    except NoAnswer:
        # Offline, a named version is still what it was. Which is the newest cannot be known.
        if requirements.version and (earlier := storage.load_cached(note, Choice)):
            return earlier
        raise
    if requirements.version:
        without_addresses = tuple(replace(wheel, url="") for wheel in choice.wheels)
        storage.save(note, replace(choice, wheels=without_addresses))
    return choice


def listing_digest(requirements: Requirements) -> str:
    """Digest the build's wheels for every machine, with no download. Empty on failure."""
    listed = []
    try:
        for file in _wheels_of(requirements.package, requirements.version, requirements):
            sha256 = _hash_wheel(file, requirements).sha256 if local_path(file.url) else file.sha256
            listed.append((file.name, sha256))
    except (PackageIndexError, Unavailable):
        return ""
    return storage.digest(sorted(listed))


def _choose_file(path: Path, requirements: Requirements, machine: Machine) -> Choice:
    from packaging.utils import parse_wheel_filename

    try:
        parse_wheel_filename(path.name)
    except ValueError as error:
        raise Unavailable(Reason.NO_WHEEL, f"{error}. Keep the name that the build gave it.") from None
    python = compatibility.choose_python(requirements, machine, Release("", (wheel_tags(path.name),)))
    wheel = Wheel(path.name, storage.file_digest(path), path.absolute().as_uri())
    return Choice(requirements.version, python, (wheel,))


def _choose_from_index(requirements: Requirements, machine: Machine) -> Choice:
    from onnx_matrix.packages.pypi.pages import releases_of

    files = _wheels_of(requirements.package, requirements.version, requirements)
    [release] = releases_of(files)
    python = compatibility.choose_python(replace(requirements, version=release.version), machine, release)
    chosen = [_best_wheel(files, machine, python)]
    for part in requirements.parts:
        chosen.append(_best_wheel(_wheels_of(part, release.version, requirements), machine, python))
    return Choice(release.version, python, tuple(_hash_wheel(file, requirements) for file in chosen))


def _wheels_of(package: str, version: str | None, requirements: Requirements) -> list[File]:
    """The wheels of that version, or else of the newest that is not yanked, on the build's index alone."""
    from packaging.utils import canonicalize_version

    from onnx_matrix.packages.pypi.pages import files_on

    place = requirements.index or ""
    settings = pypi.settings()
    files = files_on(place, package, settings, _INDEX_SECONDS, flat=False)
    if not files:
        files = files_on(place, package, settings, _INDEX_SECONDS, flat=True)
    if version:
        canonical = canonicalize_version(version)
        files = [file for file in files if canonicalize_version(file.version) == canonical]
    else:
        files = [file for file in files if not file.yanked]
        newest = max((versions.key(file.version) for file in files), default=None)
        files = [file for file in files if versions.key(file.version) == newest]
    wheels = [file for file in files if file.tags]
    if not wheels:
        if files:
            version = files[0].version
        wanted = f"{package} {version}" if version else package
        detail = f"{storage.without_passwords(place)} lists no wheel of {wanted}."
        raise Unavailable(Reason.NO_WHEEL, f"{detail} Check the build's index and version.")
    return wheels


def _best_wheel(files: list[File], machine: Machine, python: str) -> File:
    """Of the wheels that fit, the latest build, and then the one with the most specific tags."""
    from packaging.utils import parse_wheel_filename

    ranks = compatibility.ranks((file.tags for file in files), machine, python)
    fitting = [file for file in files if file.tags in ranks]
    if not fitting:
        raise Unavailable(Reason.NO_WHEEL, f"{files[0].name} is not for Python {python} on {machine.arch}.")

    def preference(file: File) -> tuple[bool, tuple[object, ...], int]:
        _, _, build_tag, _ = parse_wheel_filename(file.name)
        return not file.yanked, build_tag, -ranks[file.tags]

    return max(fitting, key=preference)


def _hash_wheel(file: File, requirements: Requirements) -> Wheel:
    """Find the file's hash: by reading it, from its page (which `fetch` checks), or else by a download."""
    if path := local_path(file.url):
        try:
            return Wheel(file.name, storage.file_digest(path), file.url)
        except (OSError, ValueError):
            raise Unavailable(
                Reason.NO_INDEX, f"The build's index lists {path}, which cannot be read."
            ) from None
    if file.sha256:
        return Wheel(file.name, file.sha256, file.url)
    # Kept with the scratch folder, under its hash, for the install that may follow.
    downloads = storage.Blobs(storage.scratch() / "wheels")
    sha256 = _download(file.name, file.url, requirements, downloads)
    return Wheel(file.name, sha256, downloads.path(sha256).as_uri())


def _download(name: str, url: str, requirements: Requirements, into: storage.Blobs) -> str:
    import requests

    from onnx_matrix.packages.pypi import session

    try:
        with session.get(url, requirements.index or "", pypi.settings(), _INDEX_SECONDS) as response:
            return into.put_chunks(response.iter_content(storage.CHUNK))
    except (requests.RequestException, ValueError) as error:
        raise session.failure(f"fetch {name} from {requirements.index}", error) from None


def fetch(wheel: Wheel, requirements: Requirements, folder: Path) -> Path:
    """Copy the wheel into `folder`, where nobody can replace it during the install, and check its hash."""
    if not wheel.url:
        place = storage.without_passwords(requirements.index or "")
        raise Unavailable(Reason.NO_INDEX, f"Cannot fetch {wheel.name}: {place} does not answer.")
    copies = storage.Blobs(folder)
    if path := local_path(wheel.url):
        sha256 = copies.put_chunks(storage.read_chunks(path))
    else:
        sha256 = _download(wheel.name, wheel.url, requirements, copies)
    if sha256 != wheel.sha256:
        detail = f"{wheel.name} has the SHA-256 {sha256}, and was listed with {wheel.sha256}."
        raise Unavailable(Reason.INSTALL_FAILED, f"{detail} If it has just been replaced, run again.")
    storage.move(copies.path(sha256), folder / wheel.name)
    return folder / wheel.name
