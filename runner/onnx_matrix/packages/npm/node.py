"""Node.js with its npm: this machine's, or else conda-forge's."""

import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from onnx_matrix import host, processes, scope, versions
from onnx_matrix.log import Log

OLDEST = 20
_SPEC = "nodejs>=22"


class Node(NamedTuple):
    program: str
    npm: str
    version: str


@scope.cached
def find() -> Node | None:
    """Return this machine's Node.js, if it is new enough. ONNX_MATRIX_NODE=conda looks for none."""
    program = shutil.which("node")
    npm = shutil.which("npm")
    if os.environ.get("ONNX_MATRIX_NODE") == "conda" or not program or not npm:
        return None
    version = _version_of(os.path.abspath(program))
    if versions.numbers(version) < (OLDEST,):
        return None
    return Node(os.path.abspath(program), os.path.abspath(npm), version)


def install(log: Log, *, check: bool = True) -> Node:
    """Return a Node.js, fetching one if this machine has none."""
    if node := find():
        return node
    from onnx_matrix.packages import conda

    prefix = conda.install("nodejs", [_SPEC], host.conda_subdir(host.host_arch()), log, check=check)
    if sys.platform == "win32":
        program, npm = prefix / "node.exe", prefix / "npm.cmd"
    else:
        program, npm = prefix / "bin/node", prefix / "bin/npm"
    return Node(str(program), str(npm), _version_of(str(program)))


def _version_of(program: str) -> str:
    # Away from the user's project, as the workers are: a version manager chooses by the folder.
    output = processes.call([program, "--version"], timeout=30, cwd=Path(program).parent)[1]
    return output.strip().removeprefix("v")


def path_with(node: Node) -> str:
    """Return a PATH on which npm finds this Node.js."""
    return os.pathsep.join([str(Path(node.program).parent), os.environ.get("PATH", "")])
