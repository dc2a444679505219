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

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from onnx_matrix.errors import PackageIndexError
from onnx_matrix.index.listed import Release
from onnx_matrix.index.sources import Settings

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_TIMEOUT = 20

File = dict[str, Any]


def fetch(package: str, indexes: Settings) -> tuple[Release, ...]:
    files: list[File] = []
    for index in (indexes.main, *indexes.extra):
        try:
            files += _files(f"{index}/{package}/")
        except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
            absent = isinstance(error, urllib.error.HTTPError) and error.code == 404
            if index == indexes.main and not absent:
                raise PackageIndexError(
                    f"Cannot list {package} on {_without_password(index)}: {error}.",
                    "Check the network, or name your index in UV_DEFAULT_INDEX or PIP_INDEX_URL.",
                ) from None
    if not files:
        raise PackageIndexError(
            f"{_without_password(indexes.main)} lists no {package}.", "Check your index settings."
        )
    return _releases(files)


def _without_password(url: str) -> str:
    parts = urllib.parse.urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _files(url: str) -> list[File]:
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https"):
        folder = Path(urllib.request.url2pathname(parts.path) if parts.scheme == "file" else url)
        page = folder / "index.html"
        if page.exists():
            return _links(page.read_text(encoding="utf-8"))
        return [{"filename": name} for name in os.listdir(folder)]
    request = urllib.request.Request(_without_password(url), headers={"Accept": _ACCEPT})
    if login := _login(parts):
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
    context = ssl.create_default_context()
    if certificates := os.environ.get("PIP_CERT") or os.environ.get("REQUESTS_CA_BUNDLE"):
        context.load_verify_locations(certificates)
    with urllib.request.urlopen(request, timeout=_TIMEOUT, context=context) as response:
        body = response.read().decode()
        if "json" in response.headers.get("Content-Type", ""):
            return list(json.loads(body)["files"])
    return _links(body)


def _login(parts: urllib.parse.SplitResult) -> str | None:
    if parts.username:
        return f"{urllib.parse.unquote(parts.username)}:{urllib.parse.unquote(parts.password or '')}"
    try:
        entry = netrc.netrc().authenticators(parts.hostname or "")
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
        requires_python=files[-1].get("requires-python") or "",
        last_upload=max(file.get("upload-time") or "" for file in files),
        yanked=all(file.get("yanked") for file in files),
        prerelease=version.is_prerelease,
    )
