"""One program out of a Debian or Ubuntu package, fetched with apt and no root, and never installed."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.log import Log
from onnx_matrix.packages import seals
from onnx_matrix.reasons import Reason

_APT_SECONDS = 1800
# The system's hooks are for its own package lists, not for a private copy.
_NO_HOOKS = "".join(
    f"#clear APT::Update::{hook};\n" for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
)


def usable() -> bool:
    return all(map(shutil.which, ("apt-get", "dpkg-deb")))


def location(name: str) -> Path:
    return storage.cache_root() / "tools" / f"{name}-debian" / name


def install(name: str, sources: Sequence[tuple[str, str]], log: Log) -> Path:
    """Return the program, fetching it if need be. `sources` are packages to try, each with its path there."""
    program = location(name)
    if seals.is_whole(program.parent):
        return program
    with storage.locked(program.parent.name):
        if not seals.is_whole(program.parent):
            log(f"Fetching {name} with apt-get, without installing it")
            draft = storage.scratch_path()
            (draft / "lists" / "partial").mkdir(parents=True)
            try:
                unpacked = _fetch(name, sources, draft)
                program.parent.mkdir(parents=True, exist_ok=True)
                with seals.changing(program.parent):
                    unpacked.replace(program)
                    seals.store(seals.take(program.parent))
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return program


def _fetch(name: str, sources: Sequence[tuple[str, str]], draft: Path) -> Path:
    private = [f"-oDir::State::Lists={draft / 'lists'}", f"-oDir::Cache={draft}"]
    (draft / "apt.conf").write_text(_NO_HOOKS)
    printed = ""
    # The system's package lists can be missing or out of date, and only root may renew them.
    for options in ([], ["-c", str(draft / "apt.conf"), *private]):
        if options:
            printed += processes.call(["apt-get", "-q", *options, "update"], timeout=_APT_SECONDS)[1]
        for package, inside in sources:
            download = ["apt-get", "-q", *options, "download", package]
            printed += processes.call(download, timeout=_APT_SECONDS, cwd=draft)[1]
            for archive in draft.glob(f"{package}_*.deb"):
                code, output = processes.call(["dpkg-deb", "-x", str(archive), str(draft / package)])
                printed += output
                unpacked = draft / package / inside
                if not code and unpacked.is_file() and not unpacked.is_symlink():
                    return unpacked
    last = printed.strip().rpartition("\n")[2]
    raise Unavailable(Reason.INSTALL_FAILED, f"Cannot fetch {name} with apt-get: {last}", printed)
