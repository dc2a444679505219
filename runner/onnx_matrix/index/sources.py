"""Which package indexes the user has chosen."""

import functools
import os
import re
import sys
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnx_matrix import storage
from onnx_matrix.errors import PackageIndexError

PYPI = "https://pypi.org/simple"
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
_EXTRA_VARIABLES = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
_FILE_VARIABLES = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "UV_NO_CONFIG", "XDG_CONFIG_HOME", "HOME")


@dataclass(frozen=True)
class Settings:
    main: str
    extra: tuple[str, ...]


def settings() -> Settings:
    """The indexes that the user has set for uv or pip: variables first, then their files."""
    return _settings(os.getcwd(), *map(os.environ.get, _INDEX_VARIABLES + _EXTRA_VARIABLES + _FILE_VARIABLES))


@functools.cache
def _settings(*what_they_depend_on: str | None) -> Settings:
    found = _from_pip_files()
    for file in _uv_files():
        found = _from_uv_file(file, found)
    main = next(filter(None, map(os.environ.get, _INDEX_VARIABLES)), None)
    extra = " ".join(os.environ.get(name, "") for name in _EXTRA_VARIABLES).split()
    return Settings(
        _named_url(main) if main else found.main,
        tuple(dict.fromkeys(map(_named_url, extra) if extra else found.extra)),
    )


def index_url(entry: str, base: Path) -> str:
    """An index can be a folder, and the installer works in another place than `base`."""
    if "://" not in entry and not entry.startswith("file:"):
        entry = Path(os.path.abspath(base / os.path.expanduser(entry))).as_uri()
    return entry.rstrip("/")


def _named_url(entry: str) -> str:
    """uv allows `name=url`."""
    name, equals, rest = entry.strip().partition("=")
    if equals and "/" not in name:
        return _with_login(index_url(rest, Path()), name)
    return index_url(entry.strip(), Path())


def _with_login(url: str, name: str) -> str:
    """uv takes a named index's login from two variables."""
    prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', name.upper())}_"
    login = [
        urllib.parse.quote(os.environ.get(prefix + part, ""), safe="") for part in ("USERNAME", "PASSWORD")
    ]
    if not any(login) or storage.without_passwords(url) != url:
        return url
    return url.replace("://", f"://{':'.join(login)}@", 1)


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config")


def _from_pip_files() -> Settings:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    own = (Path.home() / ".pip", Path.home() / "Library/Application Support/pip", _user_folder() / "pip")
    folders = ("/etc/xdg/pip", "/etc", *(() if chosen and os.path.exists(chosen) else own), sys.prefix)
    files = [*(os.path.join(folder, name) for folder in folders), chosen or ""]
    main, extra = PYPI, ""
    if chosen != os.devnull and (found := list(filter(os.path.isfile, files))):
        import configparser

        parser = configparser.RawConfigParser(strict=False)
        parser.optionxform = lambda optionstr: optionstr.lower().replace("_", "-")  # type: ignore[method-assign]
        for file in found:
            try:
                parser.read_string(storage.read_text(Path(file)), file)
            except PermissionError:
                continue  # as pip does
            except configparser.Error as error:
                message = storage.without_passwords(f"Cannot read pip's settings: {error}")
                raise PackageIndexError(message, "Mend that file.") from None
        for section in ("global", "install"):
            main = parser.get(section, "index-url", fallback="") or main
            extra = parser.get(section, "extra-index-url", fallback=extra)
    return Settings(index_url(main, Path()), tuple(index_url(entry, Path()) for entry in extra.split()))


def _uv_files() -> list[Path]:
    """Weakest first: the system's, the user's, and the nearest project's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes"):
        return []
    places = (Path.cwd(), *Path.cwd().parents)
    project = (place / name for place in places for name in ("uv.toml", "pyproject.toml"))
    nearest = next((file for file in project if os.path.isfile(file) and _speaks_to_uv(file)), None)
    files = (Path("/etc/uv/uv.toml"), _user_folder() / "uv/uv.toml", nearest)
    return [file for file in files if file and os.path.isfile(file)]


def _speaks_to_uv(file: Path) -> bool:
    return file.name == "uv.toml" or (os.access(file, os.R_OK) and b"tool.uv" in file.read_bytes())


def _from_uv_file(file: Path, weaker: Settings) -> Settings:
    import tomllib

    try:
        table: dict[str, Any] = tomllib.loads(storage.read_text(file))
        if file.name == "pyproject.toml":
            table = table.get("tool", {}).get("uv", {})
        table |= table.get("pip", {})
        entries = [
            *(entry for entry in table.get("index", []) if not entry.get("explicit")),
            *({"url": url, "default": True} for url in filter(None, [table.get("index-url")])),
            *({"url": url} for url in table.get("extra-index-url", [])),
        ]
        urls = [
            (_with_login(index_url(entry["url"], file.parent), entry.get("name", "")), entry.get("default"))
            for entry in entries
        ]
    except (OSError, tomllib.TOMLDecodeError, AttributeError, KeyError, TypeError) as error:
        raise PackageIndexError(f"Cannot read the indexes in {file}: {error}.", "Mend that file.") from None
    main = next((url for url, default in urls if default), weaker.main)
    return Settings(main, (*(url for url, default in urls if not default), *weaker.extra))
