"""Runs npm under the user's own settings, so that their registry, login, proxy and certificates hold."""

import os
import re
import shutil
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.packages.npm.node import Node, path_with

_SETTINGS = ".npmrc"
_ALWAYS = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--no-color")
_NPM_SECONDS = 1800
# Lines that say nothing of the cause.
_NOISE = re.compile(r"^npm (warn|notice)|complete log|^npm (error|ERR!)\s*(code \w+|errno \w+|syscall \w+)?$")


def run(node: Node, arguments: list[str], project: Path, timeout: float = _NPM_SECONDS) -> tuple[int, str]:
    """Run npm in the new folder `project`, away from the user's own packages. Return its code and output."""
    project.mkdir(parents=True)
    (project / "package.json").write_text('{"private": true}\n')
    env = dict(os.environ, PATH=path_with(node))
    if "npm_config_cache" not in map(str.lower, env):
        env["npm_config_cache"] = str(storage.cache_folder("downloads") / "npm")
    try:
        if settings := _project_settings():
            shutil.copy(settings, project / _SETTINGS)
        command = [node.npm, *arguments, "--prefix", str(project), *_ALWAYS]
        return processes.call(command, env, timeout, cwd=project)
    finally:
        (project / _SETTINGS).unlink(missing_ok=True)  # it can hold a token


def summarise(output: str) -> str:
    """Return what npm gave as the cause of a failure."""
    lines = [line for line in output.splitlines() if line.startswith("npm") and not _NOISE.search(line)]
    words = re.sub(r"npm (error|ERR!)", " ", " ".join(lines[:2]) or output)
    return " ".join(words.split())[:400]


def registry_key() -> str:
    """Return a hash of the settings that choose the registry, without starting npm."""
    variables = {name.lower(): value for name, value in os.environ.items()}
    own_settings = Path(variables.get("npm_config_userconfig") or Path.home() / _SETTINGS)
    chosen = [variables.get("npm_config_registry", "")]
    for settings in (_project_settings(), own_settings):
        if settings and os.access(settings, os.R_OK):
            chosen += re.findall(r"^\s*registry\s*=.*", settings.read_text(errors="replace"), re.MULTILINE)
    return storage.digest(chosen)[:12]


def _project_settings() -> Path | None:
    """Return the .npmrc of the project that holds the current folder, which npm finds in this way."""
    root = Path.cwd()
    for folder in (root, *root.parents):
        if os.path.isfile(folder / "package.json") or os.path.isdir(folder / "node_modules"):
            root = folder
            break
    return root / _SETTINGS if os.path.isfile(root / _SETTINGS) else None
