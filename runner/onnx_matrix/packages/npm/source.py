"""npm as a package source: a folder of node_modules, and a worker in JavaScript."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.log import Log
from onnx_matrix.packages import seals, sites
from onnx_matrix.packages.base import Installation, Replay
from onnx_matrix.packages.npm import client, node, registry
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Requirements, Target

# WebAssembly sees no variable. These steer Node.js, the loader and a GPU's driver.
_HEEDED_VARIABLES = re.compile(r"(NODE|LD|VK|MESA|DRI)_\w+")
# The user's settings must not choose another layout than a plain node_modules.
_LAYOUT = ("--no-global", "--no-dry-run", "--no-package-lock-only", "--package-lock", "--no-bin-links")


def releases(packages: Sequence[str], *, refresh: bool = False) -> Sequence[registry.Release]:
    return registry.releases(packages[-1], refresh=refresh)


def install(requirements: Requirements, target: Target, log: Log) -> Installation:
    _refuse_what_would_be_ignored(requirements, target)
    runner = node.install(log, check=False)
    name = re.sub(r"[^\w.]+", "-", requirements.label)
    key = storage.digest("npm", requirements.label, client.registry_key())

    def fill(site: Path, again: str) -> sites.Site:
        log(f"Installing {requirements.label} from npm{again}")
        return _fill(site, requirements, runner)

    site = sites.install(storage.cache_root() / "environments" / f"{name}-{key[:10]}", fill, check=False)
    return Installation(runner.program, site.path, site.packages, {"node": runner.version})


def _refuse_what_would_be_ignored(requirements: Requirements, target: Target) -> None:
    package = requirements.package
    if requirements.wheel or requirements.index or requirements.interpreter:
        detail = f"{package} comes from npm, and takes no build. Name a dev build by its whole version."
        raise Unavailable(Reason.NO_SUCH_OPTION, detail)
    if requirements.python:
        raise Unavailable(Reason.NO_SUCH_OPTION, f"{package} runs with no Python. Leave out python=.")
    for name, _ in target.variables:
        if not _HEEDED_VARIABLES.fullmatch(name):
            detail = f"WebAssembly cannot see environment variables. Leave out env.{name}."
            raise Unavailable(Reason.NO_SUCH_OPTION, detail)


def _fill(site: Path, requirements: Requirements, runner: node.Node) -> sites.Site:
    """Install into the new folder `site`, and seal it. npm checks each download against its hash."""
    wanted = f"{requirements.package}@{requirements.version}"
    code, output = client.run(runner, ["install", wanted, "--save", "--save-exact", *_LAYOUT], site)
    if code:
        reason = Reason.DISK_FULL if re.search("ENOSPC|EDQUOT", output) else Reason.INSTALL_FAILED
        raise Unavailable(reason, f"Cannot install {requirements.label}: {client.summarise(output)}", output)
    seals.store(seals.take(site))
    lock = json.loads((site / "package-lock.json").read_bytes())
    packages = []
    for path, entry in lock["packages"].items():
        if path:
            packages.append(f"{path.rpartition('node_modules/')[2]}=={entry['version']}")
    return sites.Site(requirements.label, arch="", python="", packages=tuple(sorted(packages)))


def worker_command(interpreter: str, program: str, site: str | None) -> list[str]:
    return [interpreter, os.path.join(program, "matrix_worker", "web", "main.mjs")]


def install_line(package: str, version: str) -> str:
    return f"npm install --save-exact {package}@{version}"


def replay(
    requirements: Requirements, target: Target, packages: Sequence[str], ran: Mapping[str, str]
) -> Replay:
    pins = dict(package.split("==") for package in packages)
    major = ran.get("node", str(node.OLDEST)).partition(".")[0]
    return Replay(
        file_name="package.json",
        file_text=json.dumps({"private": True, "dependencies": pins}, indent=2) + "\n",
        install="npm install --ignore-scripts",
        interpreter="node",
        image=f"node:{major}-slim",
    )
