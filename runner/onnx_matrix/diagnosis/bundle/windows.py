"""The commands that run a bundle's script with a Windows build."""

import shlex

from onnx_matrix.diagnosis.bundle.repro import SCRIPT
from onnx_matrix.packages.base import Replay


def commands(replay: Replay, variables: dict[str, str]) -> list[str]:
    """Return what to type in cmd.exe."""
    settings = [f'set "{name}={value}"' for name, value in variables.items()]
    return [replay.install, *settings, f"{replay.interpreter} {SCRIPT}"]


def wine_commands(replay: Replay, variables: dict[str, str], python_version: str) -> list[str]:
    """Return what to type on a Linux that has Wine, micromamba and uv."""
    from onnx_matrix.platforms.wine.prefixes import OVERRIDES

    minor = ".".join(python_version.split(".")[:2])
    for_windows = f"--python-platform windows --python-version {minor}"
    needed = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": OVERRIDES, "PYTHONPATH": "site"}
    settings = [f"{name}={shlex.quote(value)}" for name, value in (variables | needed).items()]
    return [
        f'micromamba create -y -p "$PWD/python" -c conda-forge --platform win-64 python={minor}',
        f"uv pip install --no-deps {for_windows} --target site -r {replay.file_name}",
        f"{' '.join(settings)} wine python/python.exe {SCRIPT}",
    ]
