"""Which package indexes the user has chosen."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnx_matrix import storage
from onnx_matrix.errors import PackageIndexError

PYPI = "https://pypi.org/simple"
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
_EXTRA_VARIABLES = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")


@dataclass(frozen=True)
class Settings:
    main: str
    extra: tuple[str, ...]


_settings: dict[tuple[str | None, ...], Settings] = {}


def settings() -> Settings:
    """The indexes that the user has set for uv or pip: variables first, then their files."""
    key = tuple(os.environ.get(name) for name in (*_INDEX_VARIABLES, *_EXTRA_VARIABLES, "PIP_CONFIG_FILE"))
    if key not in _settings:
        main, extra = _from_files()
        main = next(filter(None, map(os.environ.get, _INDEX_VARIABLES)), main)
        listed = " ".join(os.environ.get(name, "") for name in _EXTRA_VARIABLES).split() or extra
        _settings[key] = Settings(_url(main), tuple(dict.fromkeys(map(_url, listed))))
    return _settings[key]


def _url(entry: str) -> str:
    """uv allows `name=url`."""
    name, equals, rest = entry.partition("=")
    return (rest if equals and "/" not in name else entry).rstrip("/")


def _from_files() -> tuple[str, list[str]]:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config")
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    pip_files = [
        Path("/etc", name),
        Path.home() / ".pip" / name,
        config / "pip" / name,
        Path(sys.prefix, name),
    ]
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen:
        pip_files = [] if chosen == os.devnull else [*pip_files, Path(chosen)]
    main = PYPI
    extra: list[str] = []
    if found := [file for file in pip_files if os.path.isfile(file)]:
        import configparser

        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read(found, encoding="utf-8")
        except (configparser.Error, UnicodeError) as error:
            raise PackageIndexError(f"Cannot read pip's settings: {error}", "Mend that file.") from None
        for section in ("global", "install"):
            main = parser.get(section, "index-url", fallback=main)
            extra = parser.get(section, "extra-index-url", fallback=" ".join(extra)).split()
    for file in (Path("/etc/uv/uv.toml"), config / "uv/uv.toml", Path("uv.toml")):
        if os.path.isfile(file):
            main, extra = _from_uv_file(file, main, extra)
    return main, extra


def _from_uv_file(file: Path, main: str, extra: list[str]) -> tuple[str, list[str]]:
    import tomllib

    try:
        table: dict[str, Any] = tomllib.loads(storage.read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise PackageIndexError(f"Cannot read {file}: {error}.", "Mend that file.") from None
    table |= table.get("pip", {})
    named = [entry for entry in table.get("index", []) if not entry.get("explicit")]
    main = next((entry["url"] for entry in named if entry.get("default")), table.get("index-url", main))
    others = [entry["url"] for entry in named if not entry.get("default")]
    return main, [*others, *table.get("extra-index-url", []), *extra]
