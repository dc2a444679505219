"""Runs a bundle's script."""

import os
import subprocess

from onnx_matrix import platforms, runtimes
from onnx_matrix.cell import Cell


def run_script(bundle, version):
    """As a maintainer would: a plain Python with that release, and nothing of ours."""
    cell = Cell("ort", version)
    environment = platforms.prepare(runtimes.requirements_of(cell), runtimes.target_of(cell), print)
    env = {**os.environ, "PYTHONPATH": environment.site}
    return subprocess.run(
        [environment.interpreter, "-S", "repro.py"], cwd=bundle, env=env, capture_output=True, text=True
    )
