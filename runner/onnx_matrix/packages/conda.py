"""Interpreters, emulators and system libraries from conda-forge."""

import contextlib
import json
import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.log import Log
from onnx_matrix.packages import seals
from onnx_matrix.reasons import Reason

READY = "ready.json"
_INSTALL_SECONDS = 1800


def channel() -> str:
    return os.environ.get("ONNX_MATRIX_CONDA_CHANNEL") or "conda-forge"


def location(name: str, specs: list[str], subdir: str) -> Path:
    return storage.cache_root() / "tools" / f"{name}-{subdir}-{storage.digest(specs)[:8]}"


def packages(prefix: Path) -> list[str] | None:
    """What a finished prefix holds, as `name==version`."""
    return storage.load_cached(prefix / READY, list[str])


def install(name: str, specs: list[str], subdir: str, log: Log, *, check: bool = True) -> Path:
    """Return a prefix that holds the specs, installing it if it is absent or damaged.

    A prefix cannot be moved, so it is built in place, and sealed last.
    """
    prefix = location(name, specs, subdir)
    if seals.is_whole(prefix, check=check):
        return prefix
    with storage.locked(prefix.name):
        if seals.is_whole(prefix):
            return prefix
        if seals.load(prefix) is None and _seal_if_sound(prefix):
            return prefix
        again = " again: its files were damaged" if packages(prefix) else ""
        log(f"Fetching {name} for {subdir} from conda-forge{again}")
        with contextlib.suppress(_NotUnpacked):
            _run_installer(name, specs, subdir, prefix, storage.cache_folder("downloads") / "conda")
        if not _seal_if_sound(prefix):
            # A prefix's files are hard links into the downloads, so those share its damage.
            _install_afresh(name, specs, subdir, prefix)
            seals.store(seals.take(prefix))
    return prefix


class _NotUnpacked(Unavailable):
    """The packages were found, and putting their files in place failed."""


def _install_afresh(name: str, specs: list[str], subdir: str, prefix: Path) -> None:
    downloads = storage.scratch_path()
    try:
        _run_installer(name, specs, subdir, prefix, downloads)
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


def _run_installer(name: str, specs: list[str], subdir: str, prefix: Path, downloads: Path) -> None:
    with seals.changing(prefix):
        shutil.rmtree(prefix, ignore_errors=True)
    listing = storage.scratch_path(".json")
    order = {
        "specs": specs,
        "subdir": subdir,
        "prefix": str(prefix),
        "cache": str(downloads),
        "channel": channel(),
        "listing": str(listing),
    }
    # In a process of its own, so that Ctrl-C can end it at once.
    script = Path(__file__).with_name("conda_install.py")
    code, output = processes.call(
        [sys.executable, "-P", str(script), json.dumps(order)], timeout=_INSTALL_SECONDS
    )
    if code:
        shutil.rmtree(prefix, ignore_errors=True)
        last = output.strip().rpartition("\n")[2] or f"exit code {code}"
        failure = _NotUnpacked if listing.exists() else Unavailable
        raise failure(Reason.INSTALL_FAILED, f"Cannot fetch {name} from conda-forge: {last}", output)
    storage.save(prefix / READY, json.loads(listing.read_text()))


def _seal_if_sound(prefix: Path) -> bool:
    """Seal a finished prefix if its files are as its packages say."""
    listed = packages(prefix)
    records = list(prefix.glob("conda-meta/*.json"))
    if listed is None or len(records) != len(listed):
        return False
    try:
        claims = _claims(records)
    except (OSError, ValueError, KeyError, TypeError):
        return False
    seal = seals.take(prefix)
    if seals.mismatched_files(seal, claims):
        return False
    seals.store(seal)
    return seals.is_whole(prefix)


def _claims(records: list[Path]) -> dict[str, set[str]]:
    """The hashes that the packages give for each file; none for a link."""
    claims: dict[str, set[str]] = defaultdict(set)
    for record in records:
        for entry in json.loads(record.read_bytes())["paths_data"]["paths"]:
            hashes = claims[entry["_path"].replace("\\", "/")]
            sha256 = entry.get("sha256_in_prefix") or entry.get("sha256")
            if sha256 and entry["path_type"] == "hardlink":
                hashes.add(sha256)
    return claims
