"""What this machine can run, and the remedy for the rest. Installs nothing."""

import http.client
import os
import shutil
import tempfile
import textwrap
import urllib.parse
import urllib.request
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from onnx_matrix import host, platforms, scope, storage, versions
from onnx_matrix.errors import PackageIndexError, Unavailable
from onnx_matrix.host import QEMU_ARCH, host_arch
from onnx_matrix.packages import conda, pypi, pythons
from onnx_matrix.packages.npm import node, registry
from onnx_matrix.packages.pypi import pages
from onnx_matrix.platforms import browser, emulators, gpu, wine
from onnx_matrix.platforms.wine import installations
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements, Target
from onnx_matrix.upkeep.cache import spoken_size

MIN_FREE = 2 << 30
_NETWORK_SECONDS = 10
_ANY_RUNTIME = Requirements("ort", "onnxruntime", None)
_WIDTH = 80


class Finding(Record):
    name: str
    ok: bool
    detail: str
    remedy: str = ""
    essential: bool = False
    """No cell runs without it. The others are each needed by some cells only."""


def examine() -> list[Finding]:
    checks: list[Callable[[], Finding]] = [_cache, _index, _native, _pythons, _conda]
    checks += [partial(_qemu, arch) for arch in QEMU_ARCH]
    checks += [_wine, _node, _browser, _docker, _gpu]
    with ThreadPoolExecutor(len(checks)) as pool:
        return list(pool.map(scope.bound(lambda check: check()), checks))


def _cache() -> Finding:
    root = storage.cache_root()
    try:
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=root):
            free = shutil.disk_usage(root).free
    except OSError as error:
        remedy = "Set ONNX_MATRIX_CACHE to a folder that you may write to."
        return Finding("cache", False, f"Cannot write to {root}: {error.strerror}.", remedy, essential=True)
    detail = f"{root}, with {spoken_size(free)} free."
    if free >= MIN_FREE:
        return Finding("cache", True, detail, essential=True)
    remedy = "Free some space, run `onnx-matrix cache prune`, or move ONNX_MATRIX_CACHE."
    return Finding("cache", False, detail, remedy, essential=True)


def _host_of(url: str) -> str:
    """Return the host alone, since the login and the path can hold a secret."""
    return urllib.parse.urlsplit(url).hostname or url


def _index() -> Finding:
    try:
        indexes = pypi.settings()
        releases = pages.fetch("onnxruntime", indexes, _NETWORK_SECONDS)
    except PackageIndexError as error:
        return Finding("package index", False, error.message, error.remedy, essential=True)
    where = _host_of(indexes.main)
    if indexes.extra:
        where += " or an extra index"
    detail = f"{len(releases)} releases of onnxruntime are listed on {where}."
    return Finding("package index", True, detail, essential=True)


def _native() -> Finding:
    if host_arch() not in QEMU_ARCH:
        remedy = "Name an architecture in each cell, or use an x86_64 or arm64 machine."
        return Finding("native", False, f"No runtime is built for {host_arch()}.", remedy)
    size = f"{host.cores()} cores and {spoken_size(host.memory())}"
    return Finding("native", True, f"{host.host_system()}/{host_arch()}, {host.cpu_facts()['cpu']}, {size}.")


def _pythons() -> Finding:
    minors = sorted(pythons.PREFERRED, key=versions.numbers)
    here = [minor for minor in minors if pythons.find(minor)]
    summary = f"Found {', '.join(here)}." if here else "None of this machine's is used."
    return Finding("Pythons", True, f"{summary} Any other comes from conda-forge.")


def _conda() -> Finding:
    channel = conda.channel()
    url = channel if "://" in channel else f"https://conda.anaconda.org/{channel}"
    if os.path.isabs(channel):
        url = Path(channel).as_uri()
    try:
        _open(f"{url.rstrip('/')}/noarch/repodata.json")
    except (OSError, ValueError, http.client.HTTPException) as error:
        detail = f"{_host_of(url)} does not answer: {getattr(error, 'reason', error)}."
        remedy = "QEMU and missing Pythons come from there. Name a mirror in ONNX_MATRIX_CONDA_CHANNEL."
        return Finding("conda-forge", False, detail, remedy)
    return Finding("conda-forge", True, f"{_host_of(url)} answers.")


def _open(url: str) -> None:
    """Ask for the address, and read only the headers. Raises what urllib does."""
    parts = urllib.parse.urlsplit(url)
    logins = urllib.request.HTTPPasswordMgrWithPriorAuth()
    if parts.username:
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        user = urllib.parse.unquote(parts.username)
        password = urllib.parse.unquote(parts.password or "")
        logins.add_password(None, url, user, password, is_authenticated=True)
    opener = urllib.request.build_opener(urllib.request.HTTPBasicAuthHandler(logins))
    opener.addheaders = [("User-Agent", "onnx-matrix")]
    opener.open(url, timeout=_NETWORK_SECONDS).close()


def _qemu(arch: str) -> Finding:
    name = f"QEMU {arch}"
    serves = "cpu= cells" if arch == host_arch() else f"{arch} cells"
    if obstacle := platforms.platform_named("qemu").obstacle(_ANY_RUNTIME, Target(arch)):
        return _from_obstacle(name, obstacle)
    if qemu := emulators.at_hand(arch):
        return Finding(name, True, f"QEMU {emulators.version(qemu)} is here, for {serves}.")
    return Finding(name, True, f"It is fetched on first use, for {serves}, with no root.")


def _wine() -> Finding:
    if host.host_system() == "windows":
        return Finding("Wine", True, "It is not needed: windows cells run natively.")
    if obstacle := wine.obstacle(_ANY_RUNTIME, Target(host_arch(), os="windows")):
        return _from_obstacle("Wine", obstacle)
    if present := installations.at_hand():
        return Finding("Wine", True, f"Wine {present.version} is here, for windows cells.")
    detail = "It is fetched with apt on first use, for windows cells, with no root. It takes 1.5 GiB."
    return Finding("Wine", True, detail)


def _node() -> Finding:
    present = node.find()
    if present is None:
        detail = f"None of {node.OLDEST} or newer, with npm, is used. ort-web cells fetch conda-forge's."
        return Finding("Node.js", True, detail)
    try:
        count = len(registry.fetch("onnxruntime-web", present))
    except PackageIndexError as error:
        return Finding("Node.js", False, error.message, error.remedy)
    except OSError as error:
        return Finding("Node.js", False, f"npm cannot be tried: {error.strerror}.", "Mend the cache first.")
    detail = f"{present.version} is here, for ort-web cells. Its npm lists {count} versions."
    return Finding("Node.js", True, detail)


def _browser() -> Finding:
    present = node.find()
    try:
        program = browser.find()
        if present is None:
            return Finding("browser", True, f"{program} is here, for webgpu cells.")
        adapter = browser.probe(present.program, program, tuple(os.environ.items()))
    except Unavailable as cause:
        return _from_obstacle("browser", cause)
    except OSError as error:
        return Finding("browser", False, f"It cannot be tried: {error.strerror}.", "Mend the cache first.")
    detail = f"{adapter.browser} runs webgpu cells on {adapter.name}"
    if adapter.is_software:
        detail += ", which is no GPU"
    if not adapter.has_float16:
        detail += ", with no float16"
    return Finding("browser", True, f"{detail}.")


def _docker() -> Finding:
    if obstacle := platforms.platform_named("docker").obstacle(_ANY_RUNTIME, Target(host_arch())):
        finding = _from_obstacle("Docker", obstacle)
        spare = " Only images, and via=docker, need one." if host.IS_LINUX else " Every linux cell needs one."
        return Finding("Docker", False, finding.detail + spare, finding.remedy)
    return Finding("Docker", True, "A container engine answers.")


def _gpu() -> Finding:
    try:
        facts = gpu.probe()
    except Unavailable as cause:
        remedy = "Run cuda cells where `nvidia-smi` lists a GPU, or mark them `optional: true`."
        if cause.reason == Reason.NO_GPU:
            return Finding("GPU", False, cause.detail, remedy)
        return _from_obstacle("GPU", cause)
    return Finding("GPU", True, f"{facts['gpu']}, driver {facts['driver']}.")


def _from_obstacle(name: str, obstacle: Unavailable) -> Finding:
    """Turn an obstacle into a finding, with its last sentence as the remedy."""
    detail, stop, remedy = obstacle.detail.rpartition(". ")
    if not stop:
        return Finding(name, False, obstacle.detail)
    return Finding(name, False, f"{detail}.", remedy)


def _mark(finding: Finding) -> str:
    if finding.ok:
        return "ok"
    return "FAILED" if finding.essential else "no"


def render(findings: Sequence[Finding]) -> str:
    width = max((len(finding.name) for finding in findings), default=0)
    lines = []
    for finding in findings:
        head = f"{_mark(finding):<8}{finding.name:<{width}}  "
        lines += _wrap(finding.detail, head)
        lines += _wrap(finding.remedy, " " * len(head))
    return "\n".join(lines)


def _wrap(text: str, head: str) -> list[str]:
    indent = " " * len(head)
    return textwrap.wrap(text, _WIDTH, initial_indent=head, subsequent_indent=indent, break_on_hyphens=False)
