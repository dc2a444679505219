"""A folder of installed wheels, for this machine or for another that is emulated or in a container."""

import datetime
import os
import re
import shutil
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from onnx_matrix import index, storage
from onnx_matrix.errors import PackageIndexError, Unavailable
from onnx_matrix.needs import Needs
from onnx_matrix.platforms import pythons, system
from onnx_matrix.platforms.base import Say

RECORD = "environment.json"
_TIMEOUT = 3600
_NEWEST_PYTHON = 20


@dataclass(frozen=True)
class Machine:
    """What the wheels must run on."""

    arch: str
    glibc: str | None = None
    """The C library of a Linux that is not the host's own system; None for the host."""
    python: str | None = None
    """The minor version, where the machine has only one."""


@dataclass(frozen=True)
class Site:
    label: str
    arch: str
    python: str
    packages: tuple[str, ...]
    facts: dict[str, str] = field(default_factory=dict)
    path: str = ""


def _folder(needs: Needs, machine: Machine) -> Path:
    what = replace(needs, adapter="", env=(), recipe="", recipe_args=(), wheel=None)
    key = storage.digest(what, machine, build_facts(needs), sys.platform if not machine.glibc else "")
    name = re.sub(r"[^\w.]+", "-", f"{needs.label} {machine.arch}")
    return storage.cache_root() / "environments" / f"{name}-{key[:10]}"


def build_facts(needs: Needs) -> dict[str, str]:
    """A wheel that is rebuilt under the same name is another build."""
    return {"wheel": storage.file_digest(Path(needs.wheel))} if needs.wheel else {}


def ready(needs: Needs, machine: Machine) -> Site | None:
    folder = _folder(needs, machine)
    site = storage.recall(folder / RECORD, Site)
    return replace(site, path=str(folder / "site")) if site else None


def provide(needs: Needs, machine: Machine, say: Say) -> Site:
    """Installs into a temporary folder and renames it, so that an environment is whole or absent."""
    try:
        if needs.index and not needs.version:
            needs = replace(needs, version=index.releases(needs.package, index=needs.index)[-1].version)
        folder = _folder(needs, machine)
        if not ready(needs, machine):
            with storage.locked(folder.name):
                if not ready(needs, machine):
                    _make(needs, machine, folder, say)
    except PackageIndexError as error:
        raise Unavailable("no-index", str(error)) from None
    site = ready(needs, machine)
    assert site
    os.utime(folder / RECORD)  # `cache prune` goes by the time of last use
    return site


def _make(needs: Needs, machine: Machine, folder: Path, say: Say) -> None:
    release = _release(needs)
    minor = _choose_python(needs, machine, release)
    say(f"Installing {needs.label} for {machine.arch}, Python {minor}")
    draft = storage.scratch_path()
    draft.mkdir()
    try:
        command = _command(needs, machine, minor, draft, say)
        code, output = 1, ""
        if needs.dated and release.last_upload:
            # Wheels of one release arrive over days, so its last upload sets the date.
            day = datetime.date.fromisoformat(release.last_upload[:10]) + datetime.timedelta(days=2)
            code, output = _uv([*command, "--exclude-newer", f"{day}T00:00:00Z"], needs, draft)
        if code:  # an index may lack the dates, or the dependencies of that day
            code, output = _uv(command, needs, draft)
        if code:
            reason = "disk-full" if re.search("No space left|quota exceeded", output) else "install-failed"
            raise Unavailable(reason, f"Cannot install {needs.label}: {_gist(output)}", output)
        site = Site(needs.label, machine.arch, minor, _listed(draft / "site"), build_facts(needs))
        storage.save(draft / RECORD, site)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _release(needs: Needs) -> index.Release:
    if needs.wheel:
        return index.Release("", ("-".join(Path(needs.wheel).stem.split("-")[-3:]),))
    if needs.index:
        listed = index.releases(needs.package, index=needs.index)
        found = next((release for release in listed if release.version == needs.version), None)
    else:
        found = index.release(needs.package, needs.version or "")
    if found is None:
        raise Unavailable("no-wheel", f"The index does not list {needs.label}.")
    return found


def python_minors(release: index.Release, machine: Machine) -> list[str]:
    """The Pythons that a release has a wheel for. Its tags decide: its metadata can promise more."""
    from packaging.specifiers import SpecifierSet

    system_tag = "linux" if machine.glibc else {"darwin": "macosx", "win32": "win"}.get(sys.platform, "linux")
    arch_tags = ("aarch64", "arm64") if machine.arch == "arm64" else ("x86_64", "amd64")
    every = range(8, _NEWEST_PYTHON)
    minors: set[int] = set() if release.wheels else set(every)
    for wheel in release.wheels:
        python, abi, platform = wheel.split("-")
        suits = system_tag in platform and platform.endswith((*arch_tags, "universal2"))
        if (platform == "any" or suits) and "musl" not in platform and not abi.endswith("t"):
            named = [int(minor) for minor in re.findall(r"cp3(\d+)", python)]
            minors.update(
                [m for m in every if m >= min(named, default=0)] if abi == "abi3" or not named else named
            )
    allowed = SpecifierSet(release.requires_python)
    return [f"3.{minor}" for minor in sorted(minors) if minor >= 8 and f"3.{minor}.99" in allowed]


def _choose_python(needs: Needs, machine: Machine, release: index.Release) -> str:
    minors = python_minors(release, machine)
    if not minors:
        raise Unavailable("no-wheel", f"{needs.label} has no wheel for this system on {machine.arch}.")
    asked = needs.python or machine.python
    if asked and asked not in minors:
        raise Unavailable(
            "no-wheel", f"{needs.label} has no wheel for Python {asked}, only {', '.join(minors)}."
        )
    return asked or pythons.by_preference(minors)[0]


def python_for(needs: Needs, machine: Machine) -> str:
    """The minor version that `provide` would choose."""
    try:
        if needs.index and not needs.version:
            needs = replace(needs, version=index.releases(needs.package, index=needs.index)[-1].version)
        return _choose_python(needs, machine, _release(needs))
    except PackageIndexError as error:
        raise Unavailable("no-index", str(error)) from None


def _command(needs: Needs, machine: Machine, minor: str, draft: Path, say: Say) -> list[str]:
    command = ["pip", "install", "--target", str(draft / "site"), "--only-binary", ":all:"]
    if machine.glibc:
        cpu = "aarch64" if machine.arch == "arm64" else "x86_64"
        platform = f"{cpu}-manylinux_{machine.glibc.replace('.', '_')}"
        command += ["--python", sys.executable, "--python-version", minor, "--python-platform", platform]
    else:
        command += ["--python", str(pythons.provide(minor, say))]
    for package in needs.sdists:
        command += ["--no-binary", package]
    if needs.without:
        (draft / "without.txt").write_text(
            "".join(f"{name}; sys_platform == 'never'\n" for name in needs.without)
        )
        command += ["--overrides", "../" + draft.name + "/without.txt"]
    extras = f"[{','.join(needs.extras)}]" if needs.extras else ""
    if needs.wheel:
        name = Path(needs.wheel).name.partition("-")[0]
        return [*command, f"{name}{extras} @ {Path(needs.wheel).absolute().as_uri()}", *needs.also]
    return [*command, f"{needs.package}{extras}=={needs.version}", *needs.also]


def _uv(arguments: list[str], needs: Needs, draft: Path) -> tuple[int, str]:
    from uv import find_uv_bin

    indexes = index.settings()
    # uv stops at a local index that is missing, which pip steps over.
    extra = [
        url for url in indexes.extra if not url.startswith("file:") or os.path.isdir(url[len("file://") :])
    ]
    env = {"UV_CACHE_DIR": str(storage.cache_folder("downloads") / "uv"), **os.environ, **dict(needs.env)}
    for name in ("UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_EXCLUDE_NEWER", "UV_PYTHON"):
        env.pop(name, None)
    if env.get("UV_LINK_MODE") == "symlink":  # an environment must outlive the downloads
        del env["UV_LINK_MODE"]
    # Addresses can hold passwords, so they stay off the command line.
    env |= {"UV_DEFAULT_INDEX": indexes.main, "UV_INDEX": " ".join([*filter(None, [needs.index]), *extra])}
    env.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match" if needs.index else "unsafe-first-match")
    if "PIP_CERT" in env:
        env.setdefault("SSL_CERT_FILE", env["PIP_CERT"])
    command = [find_uv_bin(), "--color", "never", "--no-progress", "--no-python-downloads", *arguments]
    # Away from the user's project, whose own pins and overrides uv would apply.
    place = draft.with_name("uv")
    place.mkdir(exist_ok=True)
    (place / "uv.toml").touch()
    return system.call(command, env, _TIMEOUT, cwd=place)


def _gist(output: str) -> str:
    lines = [
        line.strip(" \N{MULTIPLICATION SIGN}╰─▶├│")
        for line in output.splitlines()
        if not line.startswith(("Using ", "warning"))
    ]
    return " ".join(" ".join(lines).split())[:400]


def _listed(site: Path) -> tuple[str, ...]:
    names = (folder.name.removesuffix(".dist-info").partition("-") for folder in site.glob("*.dist-info"))
    return tuple(sorted(f"{name.lower().replace('_', '-')}=={version}" for name, _, version in names))


def installed_beside(interpreter: str) -> tuple[str, ...]:
    """The packages of someone's own interpreter, for the record."""
    script = (
        "import importlib.metadata as m\n"
        "for d in m.distributions(): print(d.metadata['Name'], d.version, sep='==')"
    )
    code, output = system.call([interpreter, "-c", script], timeout=60)
    if code:
        raise Unavailable("no-python", f"{interpreter} does not run as Python 3.8 or later.", output)
    return tuple(sorted({line for line in output.lower().split() if "==" in line}))
