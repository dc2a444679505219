"""Installs wheels into a folder with uv, and checks what arrived."""

import base64
import csv
import datetime
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_system
from onnx_matrix.log import Log
from onnx_matrix.packages import pypi, pythons, seals
from onnx_matrix.packages.pypi.compatibility import Machine
from onnx_matrix.packages.pypi.indexes import local_path
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements

_UV_SECONDS = 3600
_UV_SYSTEMS = {"linux": "unknown-linux-gnu", "macos": "apple-darwin", "windows": "pc-windows-msvc"}
_BLAMES_THE_CACHE = re.compile(r"(archive|wheels|simple)-v\d+[/\\]|from cache")
# The user's settings that we restate, or that would put another package in the place of the one asked for.
_NOT_FOR_UV = (
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS",
    "UV_EXCLUDE_NEWER",
    "UV_PYTHON",
    "UV_OVERRIDE",
    "UV_EXCLUDE",
)


class Order(Record):
    """What to install, and for which machine and Python."""

    requirements: Requirements
    machine: Machine
    python: str
    last_upload: str = ""
    """The day on which the release was complete, if it is known."""
    wheels: Sequence[Path] = ()
    """A build's own files, the runtime's first."""


def install(order: Order, site: Path, log: Log) -> None:
    """Fill and seal `site`, whose parent is a temporary folder. Raises `Unavailable`."""
    command = _command(order, site, log)
    code, output = _install_as_of_release(command, order, site.parent)
    seal = seals.take(site)
    # Installed files are hard links into uv's cache, so damage to one environment is in that cache too.
    # This holds for a build's own wheel as well, which uv 0.14 finds there again under another path.
    suspects = [] if code else _damaged_packages(seal)
    if suspects:
        _uv(["cache", "clean", *suspects], order.requirements, site.parent)
    if suspects or (code and _BLAMES_THE_CACHE.search(output)):
        shutil.rmtree(site, ignore_errors=True)
        code, output = _install_as_of_release([*command, "--no-cache"], order, site.parent)
        seal = seals.take(site)
    if code:
        reason = (
            Reason.DISK_FULL if re.search("No space left|quota exceeded", output) else Reason.INSTALL_FAILED
        )
        # The copies of a build's wheels are in a temporary folder, whose name would tell the user nothing.
        message = re.sub(r"[^\s`]*[/\\]wheels[/\\]", "", output) if order.wheels else output
        why = _summarise(message) or f"uv ended with code {code}, and gave no reason."
        raise Unavailable(reason, f"Cannot install {order.requirements.label}: {why}", output)
    if order.wheels:
        _check_origins(order, site)
    seals.store(seal)


def _command(order: Order, site: Path, log: Log) -> list[str]:
    requirements = order.requirements
    command = ["pip", "install", "--target", str(site), "--only-binary", ":all:"]
    if platform := _foreign_platform(order.machine):
        command += ["--python", sys.executable, "--python-version", order.python]
        command += ["--python-platform", platform]
    else:
        command += ["--python", str(pythons.install(order.python, log))]
    for package in requirements.sdists:
        command += ["--no-binary", package]
    if requirements.without:
        overrides = "".join(f"{name}; sys_platform == 'never'\n" for name in requirements.without)
        site.with_name("without.txt").write_text(overrides)
        command += ["--overrides", "without.txt"]
    extras = f"[{','.join(requirements.extras)}]" if requirements.extras else ""
    if not order.wheels:
        # uv would otherwise take a file that it has kept for the one that now has its name.
        command += ["--refresh-package", requirements.package]
        return [*command, f"{requirements.package}{extras}=={requirements.version}", *requirements.also]
    runtime, *parts = order.wheels
    command.append(f"{_distribution(runtime.name)}{extras} @ {runtime.as_uri()}")
    command += [f"{_distribution(part.name)} @ {part.as_uri()}" for part in parts]
    return [*command, *requirements.also]


def _foreign_platform(machine: Machine) -> str | None:
    """Return uv's name for a machine whose Python cannot be run here; None for the host."""
    if machine.glibc:
        return f"{machine.cpu}-manylinux_{machine.glibc.replace('.', '_')}"
    if machine.system == host_system():
        return None
    return f"{machine.cpu}-{_UV_SYSTEMS[machine.system]}"


def _distribution(file_name: str) -> str:
    """The name at the start of a wheel's or a `.dist-info` folder's name, in its canonical spelling."""
    return re.sub(r"[_.]+", "-", file_name.partition("-")[0]).lower()


def _install_as_of_release(command: list[str], order: Order, draft: Path) -> tuple[int, str]:
    """Install with the dependencies of the release's day; failing that, with today's."""
    if order.requirements.dated and order.last_upload:
        # Wheels of one release arrive over days, so its last upload sets the date.
        day = datetime.date.fromisoformat(order.last_upload) + datetime.timedelta(days=2)
        code, output = _uv([*command, "--exclude-newer", f"{day}T00:00:00Z"], order.requirements, draft)
        if not code:
            return code, output
    return _uv(command, order.requirements, draft)


def _uv(arguments: list[str], requirements: Requirements, draft: Path) -> tuple[int, str]:
    from uv import find_uv_bin

    env = {
        "UV_CACHE_DIR": str(storage.cache_folder("downloads") / "uv"),
        **os.environ,
        **dict(requirements.env),
    }
    for name in _NOT_FOR_UV:
        env.pop(name, None)
    if env.get("UV_LINK_MODE") == "symlink":  # an environment must outlive the downloads
        del env["UV_LINK_MODE"]
    env.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match" if requirements.index else "unsafe-first-match")
    # Addresses can hold passwords, so they stay off the command line.
    env |= _index_variables(requirements, draft) | _certificate_variables(draft)
    command = [find_uv_bin(), "--color", "never", "--no-progress", "--no-python-downloads", *arguments]
    # Away from the user's project, whose own pins and overrides uv would apply.
    (draft / "uv.toml").touch()
    return processes.call(command, env, _UV_SECONDS, cwd=draft)


def _index_variables(requirements: Requirements, draft: Path) -> dict[str, str]:
    settings = pypi.settings()
    # uv stops at a local index that is missing, which pip steps over.
    named = [requirements.index, requirements.extra_index, *settings.extra]
    places = [url for url in named if url and _exists(url)]
    simple = [url for url in places if url not in settings.flat]
    flat = [url for url in places if url in settings.flat]
    if requirements.index and (folder := local_path(requirements.index)):
        flat += _folders_of_wheels(folder)
    main = settings.main
    if main in settings.flat:
        flat.append(main)
        (draft / "no-index").mkdir(exist_ok=True)
        main = (draft / "no-index").as_uri()
    elif folder := local_path(main):
        flat += _folders_of_wheels(folder)
    variables = {"UV_DEFAULT_INDEX": main, "UV_INDEX": " ".join(simple)}
    if flat:
        variables["UV_FIND_LINKS"] = ",".join(url.replace(",", "%2C") for url in flat)
    return variables


def _exists(url: str) -> bool:
    path = local_path(url)
    return path is None or os.path.exists(path)


def _folders_of_wheels(index_folder: Path) -> list[str]:
    """List the folders that have wheels and no index.html. uv sees those only as find-links."""
    folders = [index_folder, *index_folder.glob("*/")]
    bare = [folder for folder in folders if not (folder / "index.html").exists()]
    return [folder.as_uri() for folder in bare if any(folder.glob("*.whl"))]


def _certificate_variables(draft: Path) -> dict[str, str]:
    from onnx_matrix.packages.pypi.session import trusted_certificates

    settings = pypi.settings()
    variables = {}
    if settings.bundles:
        bundle = draft / "certificates.pem"
        if not bundle.exists():
            bundle.write_text(trusted_certificates(settings))
        variables["SSL_CERT_FILE"] = str(bundle)
    if settings.insecure_hosts:
        variables["UV_INSECURE_HOST"] = " ".join(settings.insecure_hosts)
    if settings.client_certificate:
        variables["SSL_CLIENT_CERT"] = settings.client_certificate
    return variables


def _summarise(output: str) -> str:
    lines = [
        line.strip(" \N{MULTIPLICATION SIGN}╰─▶├│")
        for line in output.splitlines()
        if not line.startswith(("Using ", "warning"))
    ]
    return " ".join(" ".join(lines).split())[:400]


def _damaged_packages(seal: seals.Seal) -> list[str]:
    """List the packages with a file that is not as their RECORD says."""
    claims: dict[str, set[str]] = defaultdict(set)
    owners = {}
    for record in seal.folder.glob("*.dist-info/RECORD"):
        package = _distribution(record.parent.name)
        rows = csv.reader(record.read_text("utf-8", errors="replace").replace("\0", "").splitlines())
        for row in rows:
            if len(row) == 3 and not row[0].startswith(("..", "bin/", "Scripts/")):
                owners[row[0]] = package
                claims[row[0]].update(_hex_hashes(row[1]))
    return sorted({owners[name] for name in seals.mismatched_files(seal, claims)})


def _hex_hashes(claim: str) -> list[str]:
    """The SHA-256 in a line of RECORD, if it has one."""
    match = re.fullmatch(r"sha256=([\w-]{43})=?", claim, re.ASCII)
    return [base64.urlsafe_b64decode(match[1] + "=").hex()] if match else []


def _check_origins(order: Order, site: Path) -> None:
    """Raises `Unavailable` if a release would run in the place of the build's own wheels."""
    installed = {_distribution(folder.name) for folder in site.glob("*.dist-info")}
    from_files = {_distribution(note.parent.name) for note in site.glob("*.dist-info/direct_url.json")}
    for wheel in order.wheels:
        if _distribution(wheel.name) not in from_files:
            remedy = "Remove `override-dependencies` or `exclude-dependencies` for it from uv's settings."
            raise Unavailable(Reason.INSTALL_FAILED, f"uv did not install {wheel.name}. {remedy}")
    if order.requirements.package in installed - from_files:
        detail = (
            f"{order.wheels[0].name} depends on the released {order.requirements.package}, which would run."
        )
        raise Unavailable(Reason.INSTALL_FAILED, f"{detail} Give the runtime's own wheel as the build.")
