"""Reading a package's page on a simple index, in JSON (PEP 691) or HTML (PEP 503)."""

import base64
import http.client
import json
import netrc
import os
import ssl
import urllib.error
import urllib.parse
import urllib.request
from collections import defaultdict
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from onnx_matrix.errors import NotOnIndex, PackageIndexError
from onnx_matrix.index.listed import Release
from onnx_matrix.index.sources import Settings
from onnx_matrix.storage import without_passwords

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"

File = dict[str, Any]


def fetch(package: str, indexes: Settings, timeout: float) -> tuple[Release, ...]:
    """As with pip, an extra index that does not answer is passed over."""
    files: list[File] = []
    failures = []
    for index in (indexes.main, *indexes.extra):
        try:
            files += _files(f"{index}/{package}/", timeout)
        except (OSError, ValueError, KeyError, TypeError, http.client.HTTPException) as error:
            status = error.code if isinstance(error, urllib.error.HTTPError) else None
            if status != 404 and not isinstance(error, FileNotFoundError):
                failures.append(_failure(package, index, error, status))
                if index == indexes.main:
                    raise failures[0] from None
    if found := _releases(files):
        return found
    if failures:
        raise failures[0]
    raise NotOnIndex(f"{without_passwords(indexes.main)} lists no {package}.", "Check your index settings.")


def _failure(package: str, index: str, error: Exception, status: int | None) -> PackageIndexError:
    cause = error if status else getattr(error, "reason", error)
    return PackageIndexError(
        without_passwords(f"Cannot list {package} on {index}: {cause}."),
        "Put the login in the index's address, or in ~/.netrc."
        if status in (401, 403)
        else "Check the network, or name your index in UV_DEFAULT_INDEX or PIP_INDEX_URL.",
    )


def _files(url: str, timeout: float) -> list[File]:
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https"):
        folder = Path(urllib.request.url2pathname(parts.path) if parts.scheme == "file" else url)
        page = folder / "index.html"
        if page.exists():
            return _links(page.read_text(encoding="utf-8"))
        return [{"filename": name} for name in os.listdir(folder)]
    request = urllib.request.Request(without_passwords(url), headers={"Accept": _ACCEPT})
    if login := _login(parts):
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
    context = ssl.create_default_context()
    if certificates := os.environ.get("PIP_CERT") or os.environ.get("REQUESTS_CA_BUNDLE"):
        context.load_verify_locations(certificates)
    with urllib.request.urlopen(request, timeout=timeout, context=context) as response:
        body = response.read().decode()
        if "json" in response.headers.get("Content-Type", ""):
            return [file for file in json.loads(body)["files"] if isinstance(file["filename"], str)]
    return _links(body)


def _login(parts: urllib.parse.SplitResult) -> str | None:
    if parts.username:
        return f"{urllib.parse.unquote(parts.username)}:{urllib.parse.unquote(parts.password or '')}"
    try:
        entry = netrc.netrc(os.environ.get("NETRC")).authenticators(parts.hostname or "")
    except (OSError, netrc.NetrcParseError):
        return None
    return f"{entry[0]}:{entry[2]}" if entry else None


def _links(page: str) -> list[File]:
    files: list[File] = []

    class Anchors(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            found = dict(attrs)
            if tag == "a":
                path = urllib.parse.urlsplit(found.get("href") or "").path
                files.append(
                    {
                        "filename": urllib.parse.unquote(path.rpartition("/")[2]),
                        "yanked": "data-yanked" in found,
                        "requires-python": found.get("data-requires-python"),
                        "upload-time": found.get("data-upload-time"),
                    }
                )

    Anchors().feed(page)
    return files


def _releases(files: list[File]) -> tuple[Release, ...]:
    grouped: dict[Version, list[File]] = defaultdict(list)
    for file in files:
        name = file["filename"]
        try:
            parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
            grouped[parse(name)[1]].append(file)
        except ValueError:
            continue  # an egg, or a name that no installer would take
    return tuple(_release(version, grouped[version]) for version in sorted(grouped))


def _release(version: Version, files: list[File]) -> Release:
    names = (file["filename"] for file in files)
    return Release(
        version=str(version),
        wheels=tuple(
            sorted({"-".join(name[:-4].split("-")[-3:]) for name in names if name.endswith(".whl")})
        ),
        requires_python=_specifier(files[-1].get("requires-python") or ""),
        last_upload=max(file.get("upload-time") or "" for file in files),
        yanked=all(file.get("yanked") for file in files),
        prerelease=version.is_prerelease,
    )


def _specifier(text: str) -> str:
    """Installers ignore one that they cannot read."""
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        return ""
    return text
