"""Which package indexes the user has chosen."""

import os
import re
import sys
import urllib.parse
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnx_matrix import scope, storage
from onnx_matrix.errors import PackageIndexError
from onnx_matrix.record import Record

PYPI = "https://pypi.org/simple"
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
_EXTRA_VARIABLES = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
_OTHER_VARIABLES = (
    "PIP_FIND_LINKS",
    "UV_FIND_LINKS",
    "PIP_NO_INDEX",
    "PIP_TRUSTED_HOST",
    "UV_INSECURE_HOST",
    "PIP_CERT",
    "PIP_CLIENT_CERT",
    "SSL_CLIENT_CERT",
)
_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_YES = ("1", "true", "yes", "on")
_FILE_VARIABLES = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "UV_NO_CONFIG", "XDG_CONFIG_HOME", "HOME")


class Settings(Record):
    main: str
    extra: tuple[str, ...]
    flat: tuple[str, ...] = ()
    """Those of the above that list all their files in one place: find-links, and uv's flat indexes."""
    insecure_hosts: tuple[str, ...] = ()
    """Hosts, perhaps with a port, whose certificates are not checked."""
    bundles: tuple[str, ...] = ()
    """Files or folders of certificates to trust besides the system's."""
    client_certificate: str = ""

    @property
    def places(self) -> tuple[str, ...]:
        return self.main, *self.extra


def settings() -> Settings:
    """The indexes that the user has set for uv or pip: variables first, then their files."""
    names = _INDEX_VARIABLES + _EXTRA_VARIABLES + _OTHER_VARIABLES + _BUNDLE_VARIABLES + _FILE_VARIABLES
    return _settings(os.getcwd(), *map(os.environ.get, names))


@scope.cached
def _settings(*what_they_depend_on: str | None) -> Settings:
    pip = _pip_options()
    extra = _urls(pip.get("extra-index-url", "").split())
    merged = Settings(index_url(pip.get("index-url") or PYPI, Path()), extra)
    links = _urls([*pip.get("find-links", "").split(), *os.environ.get("UV_FIND_LINKS", "").split(",")])
    for file in _uv_files():
        merged, more_links = _from_uv_file(file, merged)
        links += more_links
    merged = _from_variables(merged)
    if links and pip.get("no-index", "").lower() in _YES:
        merged = replace(merged, main=links[0], extra=())
    others = [url for url in dict.fromkeys([*merged.extra, *links]) if url != merged.main]
    hosts = f"{pip.get('trusted-host', '')} {os.environ.get('UV_INSECURE_HOST', '')}".split()
    named_bundles = [pip.get("cert"), *map(os.environ.get, _BUNDLE_VARIABLES)]
    bundles = [_absolute(path) for path in named_bundles if path]
    client = os.environ.get("SSL_CLIENT_CERT") or pip.get("client-cert")
    return Settings(
        merged.main,
        tuple(others),
        flat=(*merged.flat, *links),
        insecure_hosts=(*merged.insecure_hosts, *hosts),
        bundles=tuple(dict.fromkeys(bundles)),
        client_certificate=_absolute(client) if client else "",
    )


def _from_variables(weaker: Settings) -> Settings:
    main = next((os.environ[name] for name in _INDEX_VARIABLES if os.environ.get(name)), None)
    extra = " ".join(os.environ.get(name, "") for name in _EXTRA_VARIABLES).split()
    return replace(
        weaker,
        main=_named_url(main) if main else weaker.main,
        extra=tuple(map(_named_url, extra)) or weaker.extra,
    )


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _urls(entries: list[str], base: Path = Path()) -> tuple[str, ...]:
    return tuple(index_url(entry.strip(), base) for entry in entries if entry.strip())


def local_path(url: str) -> Path | None:
    """The file or folder that an address names; None if it is on a server."""
    if not url.startswith("file:"):
        return None
    from urllib.request import url2pathname

    return Path(url2pathname(re.sub("^file:(//[^/]*)?", "", url)))


def index_url(entry: str, base: Path) -> str:
    """Return an index's address. A folder becomes an absolute `file:` address, taken from `base`."""
    if "://" not in entry and not entry.startswith("file:"):
        entry = Path(os.path.abspath(base / os.path.expanduser(entry))).as_uri()
    return entry.rstrip("/")


def _named_url(entry: str) -> str:
    """Return the address in an entry, which uv allows to be `name=url`."""
    name, equals, rest = entry.strip().partition("=")
    if equals and "/" not in name:
        return _with_login(index_url(rest, Path()), name)
    return index_url(entry.strip(), Path())


def _with_login(url: str, name: str) -> str:
    """Add the login that uv's two variables give a named index, unless the address has one."""
    prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', name.upper())}_"
    user = urllib.parse.quote(os.environ.get(f"{prefix}USERNAME", ""), safe="")
    password = urllib.parse.quote(os.environ.get(f"{prefix}PASSWORD", ""), safe="")
    if not (user or password) or storage.without_passwords(url) != url:
        return url
    return url.replace("://", f"://{user}:{password}@", 1)


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config")


def _pip_files() -> list[str]:
    """List pip's configuration files, weakest first."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    folders = [Path("/etc/xdg/pip"), Path("/etc")]
    if not os.path.exists(chosen):
        folders += [
            Path.home() / ".pip",
            Path.home() / "Library/Application Support/pip",
            _user_folder() / "pip",
        ]
    folders.append(Path(sys.prefix))
    files = [*(os.path.join(folder, name) for folder in folders), chosen]
    return list(filter(os.path.isfile, files))


def _pip_options() -> dict[str, str]:
    """What `pip install` would take from its files, and from the variables that uv has no match for."""
    files = _pip_files()
    options = _read_pip_files(files) if files else {}
    for name in ("find-links", "no-index", "trusted-host", "cert", "client-cert"):
        if value := os.environ.get(f"PIP_{name.upper().replace('-', '_')}"):
            options[name] = value
    return options


def _read_pip_files(files: list[str]) -> dict[str, str]:
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    parser.optionxform = lambda optionstr: optionstr.lower().replace("_", "-")  # type: ignore[method-assign]
    for file in files:
        try:
            parser.read_string(Path(file).read_text("utf-8-sig", "replace"), file)
        except PermissionError:
            continue  # as pip does
        except configparser.Error as error:
            message = storage.without_passwords(f"Cannot read pip's settings: {error}")
            raise PackageIndexError(message, "Mend that file.") from None
    options: dict[str, str] = {}
    for section in filter(parser.has_section, ("global", "install")):
        options.update(parser.items(section))
    return options


def _uv_files() -> list[Path]:
    """List uv's configuration files, weakest first: the system's, the user's, and the nearest project's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if os.environ.get("UV_NO_CONFIG", "").lower() in _YES:
        return []
    places = (Path.cwd(), *Path.cwd().parents)
    project = (place / name for place in places for name in ("uv.toml", "pyproject.toml"))
    nearest = next((file for file in project if os.path.isfile(file) and _configures_uv(file)), None)
    files = (Path("/etc/uv/uv.toml"), _user_folder() / "uv/uv.toml", nearest)
    return [file for file in files if file and os.path.isfile(file)]


def _configures_uv(file: Path) -> bool:
    return file.name == "uv.toml" or (os.access(file, os.R_OK) and b"tool.uv" in file.read_bytes())


def _from_uv_file(file: Path, weaker: Settings) -> tuple[Settings, tuple[str, ...]]:
    """`weaker` with this file's indexes put before its own, and the file's find-links."""
    import tomllib

    try:
        table: dict[str, Any] = tomllib.loads(file.read_text("utf-8-sig", "replace"))
        if file.name == "pyproject.toml":
            table = table.get("tool", {}).get("uv", {})
        table |= table.get("pip", {})
        return _from_uv_table(table, file.parent, weaker), _urls(table.get("find-links", []), file.parent)
    except (OSError, tomllib.TOMLDecodeError, AttributeError, KeyError, TypeError) as error:
        raise PackageIndexError(f"Cannot read the indexes in {file}: {error}.", "Mend that file.") from None


def _from_uv_table(table: dict[str, Any], base: Path, weaker: Settings) -> Settings:
    entries = [entry for entry in table.get("index", []) if not entry.get("explicit")]
    if table.get("index-url"):
        entries.append({"url": table["index-url"], "default": True})
    entries += [{"url": url} for url in table.get("extra-index-url", [])]
    defaults = []
    extra = []
    flat = []
    for entry in entries:
        url = _with_login(index_url(entry["url"], base), entry.get("name", ""))
        if entry.get("default"):
            defaults.append(url)
        else:
            extra.append(url)
        if entry.get("format") == "flat":
            flat.append(url)
    hosts = [host.strip() for host in table.get("allow-insecure-host", [])]
    return Settings(
        defaults[0] if defaults else weaker.main,
        (*extra, *weaker.extra),
        flat=(*flat, *weaker.flat),
        insecure_hosts=(*hosts, *weaker.insecure_hosts),
    )
