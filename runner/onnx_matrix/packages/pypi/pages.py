"""A package's files as an index lists them: a page in JSON (PEP 691) or HTML (PEP 503), or a folder."""

import contextlib
import datetime
import re
import urllib.parse
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import ACCEPT_JSON_PREFERRED, DistributionPackage, RepositoryPage

from onnx_matrix import storage, versions
from onnx_matrix.errors import NotOnIndex, PackageIndexError
from onnx_matrix.packages.pypi import session
from onnx_matrix.packages.pypi.indexes import Settings, local_path
from onnx_matrix.packages.pypi.listed import File, Release

_MINOR_VERSION = re.compile(r"(pypi:repository-version\W+content\W+1)\.\d+")

# A file as a page describes it, and its upload time as written. pypi-simple drops that time from
# HTML, and in JSON refuses a whole page for one that it cannot read.
Entry = tuple[DistributionPackage, object]


class _JsonPage(msgspec.Struct):
    files: list[dict[str, Any]]


def fetch(package: str, indexes: Settings, timeout: float) -> tuple[Release, ...]:
    """The releases on all the indexes. As with pip, an extra one that does not answer is passed over."""
    files: list[File] = []
    failures = []
    for index in indexes.places:
        try:
            files += files_on(index, package, indexes, timeout, flat=index in indexes.flat)
        except PackageIndexError as failure:
            if index == indexes.main:
                raise
            failures.append(failure)
    if files:
        return releases_of(files)
    if failures:
        raise failures[0]
    main = storage.without_passwords(indexes.main)
    raise NotOnIndex(f"{main} lists no {package}.", "Check your index settings.")


def files_on(index: str, package: str, settings: Settings, timeout: float, *, flat: bool) -> list[File]:
    """The package's files on one index, asked for now. Raises `PackageIndexError`."""
    url = index if flat else f"{index}/{canonicalize_name(package)}/"
    try:
        path = local_path(url)
        entries = _local_entries(path, flat) if path else _served_entries(url, settings, timeout)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except Exception as error:  # a page can hold anything, and four libraries read it
        if session.status_of(error) in (404, 410):
            return []
        raise session.failure(f"list {package} on {index}", error) from None
    files = (_file(package, *entry) for entry in entries)
    # A server's page has no say over this machine's own files.
    return [file for file in files if file and (path or not file.url.startswith("file:"))]


def _local_entries(path: Path, flat: bool) -> list[Entry]:
    page = path if flat else path / "index.html"
    if page.is_file():
        return _html_entries(storage.read_text(page), page.as_uri())
    described = ({"filename": file.name, "url": file.as_uri()} for file in sorted(path.iterdir()))
    return _json_entries(described, "")


def _served_entries(url: str, settings: Settings, timeout: float) -> list[Entry]:
    with session.get(url, url, settings, timeout, ACCEPT_JSON_PREFERRED) as response:
        if "json" in response.headers.get("Content-Type", "").lower():
            return _json_entries(msgspec.json.decode(response.content, type=_JsonPage).files, response.url)
        return _html_entries(response.content.decode(errors="replace"), response.url)


def _html_entries(html: str, url: str) -> list[Entry]:
    entries: list[Entry] = []
    # pypi-simple warns of a newer minor version of the format, which the caller may have made an error.
    html = _MINOR_VERSION.sub(r"\1.0", html)
    for link in RepositoryPage.from_html(html, url).links:
        package = DistributionPackage.from_link(link)
        # Installers go by the address. A web server's own listing cuts the text short.
        package.filename = urllib.parse.unquote(urllib.parse.urlsplit(link.url).path.rpartition("/")[2])
        entries.append((package, link.attrs.get("data-upload-time")))
    return entries


def _json_entries(described: Iterable[dict[str, Any]], url: str) -> list[Entry]:
    entries: list[Entry] = []
    for file in described:
        needed: dict[str, Any] = {"hashes": {}}
        for key in ("filename", "url", "hashes", "requires-python", "yanked"):
            if file.get(key) is not None:
                needed[key] = file[key]
        try:
            package = DistributionPackage.from_json_data(needed, base_url=url)
        except ValueError:
            # To pass it over could make an older file the newest.
            raise ValueError(f"its entry for {file.get('filename')!r} does not follow PEP 691") from None
        entries.append((package, file.get("upload-time")))
    return entries


def _file(package: str, listed: DistributionPackage, uploaded: object) -> File | None:
    """Read a page's entry. None for another package's file, an egg, or a name that no installer takes."""
    if not re.fullmatch(r"[\w.+!-]{1,255}", listed.filename, re.ASCII):
        return None
    parse = parse_wheel_filename if listed.filename.endswith(".whl") else parse_sdist_filename
    try:
        name, version = parse(listed.filename)[:2]
    except ValueError:
        return None
    if name != canonicalize_name(package):
        return None
    sha256 = listed.digests.get("sha256", "").lower()
    return File(
        listed.filename,
        str(version),
        listed.url,
        sha256 if re.fullmatch("[0-9a-f]{64}", sha256) else "",
        _specifier(listed.requires_python or ""),
        _day(uploaded),
        listed.is_yanked,
    )


def _specifier(text: str) -> str:
    """Return a Requires-Python, or nothing if it cannot be read: installers ignore such a one."""
    try:
        SpecifierSet(text).contains("3.11")
    except ValueError:
        return ""
    return text


def _day(uploaded: object) -> str:
    """The day of an upload, or nothing if the index gives none that can be believed."""
    try:
        day = datetime.date.fromisoformat(str(uploaded)[:10])
    except ValueError:
        return ""
    return day.isoformat() if 2000 <= day.year < 3000 else ""


def releases_of(files: Sequence[File]) -> tuple[Release, ...]:
    """Group files into releases, oldest first."""
    grouped: dict[Version, list[File]] = defaultdict(list)
    for file in files:
        grouped[versions.key(file.version)].append(file)
    return tuple(_release(version, grouped[version]) for version in sorted(grouped))


def _release(version: Version, files: list[File]) -> Release:
    stated = [file.requires_python for file in files if file.requires_python]
    return Release(
        version=str(version),
        wheels=tuple(sorted({file.tags for file in files if file.tags})),
        requires_python=stated[-1] if stated else "",
        last_upload=max(file.uploaded for file in files),
        yanked=all(file.yanked for file in files),
        prerelease=version.is_prerelease,
        contents=storage.digest(sorted(set(map(_identity, files))))[:16],
    )


def _identity(file: File) -> str:
    """What tells a file from another of the same name, without fetching it."""
    if path := local_path(file.url):
        with contextlib.suppress(OSError, ValueError):
            status = path.stat()
            return f"{file.url} {status.st_size} {status.st_mtime_ns}"
    if file.sha256:
        return f"{file.name} {file.sha256}"
    return storage.without_passwords(file.url).partition("?")[0]  # a signature changes each time
