"""Which environment variables a worker gets. docs/environment.md has the rules.

A worker gets only variables that are listed here or named by its cell. So whatever can change a result is
in the outcome's key, and the rest of the shell cannot matter.
"""

import os
import re
from dataclasses import replace

from onnx_matrix.cell import VARIABLE_PREFIX
from onnx_matrix.platforms.base import QUIET_LIBRARIES, Environment

# A process needs these in order to start and to find its folders. They change no result.
_PLUMBING = re.compile(
    r"PATH|HOME|USER|LOGNAME|TMPDIR|TEMP|TMP|XDG_\w+"
    r"|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|OS|USERNAME|USERPROFILE|HOMEDRIVE|HOMEPATH"
    r"|APPDATA|LOCALAPPDATA|PROGRAMDATA|PROGRAMFILES.*|PROCESSOR_\w+|NUMBER_OF_PROCESSORS"
)
# These can change a result, and mean the same on any CPU.
_FOR_ANY_CPU = re.compile(
    r"ORT_\w+|ONNX_(?!MATRIX_)\w+|ALLOW_RELEASED_ONNX_OPSET_ONLY"
    r"|LANG|LC_ALL|LC_CTYPE|LOCPATH|LD_LIBRARY_PATH"
)
# These tune libraries for this machine's CPU or GPU. Under emulation they would ask for what is not there.
_FOR_THIS_MACHINE = re.compile(
    r"(OPENBLAS|GOTO|MKL|MKLDNN|BLIS|VECLIB|MLAS|DNNL|ONEDNN|ZENDNN|NPY|NUMPY|OMP|GOMP|KMP|TBB|OV|OPENVINO|TVM"
    r"|CUDA|CUDNN|CUBLAS|CUBLASLT|NVIDIA|TRT|TENSORRT|LD|DYLD|MALLOC)_\w+"
    r"|OPENSSL_\w+CAP|GLIBC_TUNABLES",
    re.IGNORECASE,
)
# Only an interpreter that is the user's own heeds these.
_FOR_PYTHON = re.compile(r"PYTHON(PATH|HOME|HASHSEED)")
# What is passed on is also recorded, and results are shared.
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|_KEY$", re.IGNORECASE)
_TUNABLES = "GLIBC_TUNABLES"


def from_shell(emulated: bool = False, own_python: bool = False) -> dict[str, str]:
    """The variables of this process that can change a result, and that reach such a worker."""
    patterns = [_FOR_ANY_CPU]
    if not emulated:
        patterns.append(_FOR_THIS_MACHINE)
    if own_python:
        patterns.append(_FOR_PYTHON)
    passed = {}
    for name, value in sorted(os.environ.items()):
        is_listed = any(pattern.fullmatch(name) for pattern in patterns)
        if is_listed and name not in QUIET_LIBRARIES and not _SECRET.search(name):
            passed[name] = value
    return passed


def apply(environment: Environment) -> Environment:
    """Add the shell's and the cell's variables to `requirements.env`, and record them in `facts`."""
    requirements = environment.requirements
    required = dict(requirements.env)
    chosen = {}
    if environment.via != "docker":
        chosen = from_shell(environment.emulated, bool(requirements.interpreter))
    for name in required.keys() - {_TUNABLES}:
        chosen.pop(name, None)
    chosen |= dict(environment.target.variables)
    recorded = {VARIABLE_PREFIX + name: _printable(value) for name, value in chosen.items()}
    variables = required | chosen
    if _TUNABLES in required and _TUNABLES in chosen:  # a list, of which the runtime needs its part
        variables[_TUNABLES] = f"{required[_TUNABLES]}:{chosen[_TUNABLES]}"
    requirements = replace(requirements, env=tuple(variables.items()))
    return replace(environment, requirements=requirements, facts=environment.facts | recorded)


def for_process(environment: Environment) -> dict[str, str]:
    """Every variable of a worker that is a child of this process."""
    passed = {}
    for name, value in os.environ.items():
        if _PLUMBING.fullmatch(name) or _serves_own_python(name, environment):
            passed[name] = value
    return passed | QUIET_LIBRARIES | dict(environment.requirements.env)


def _serves_own_python(name: str, environment: Environment) -> bool:
    """The user's own interpreter may need any variable, and its outcomes are never cached."""
    if not environment.requirements.interpreter:
        return False
    steers_the_cpu = _FOR_THIS_MACHINE.fullmatch(name) or name.startswith("QEMU_")
    return not (environment.emulated and steers_the_cpu)


def _printable(value: str) -> str:
    return os.fsencode(value).decode(errors="backslashreplace")
