"""Bytecode for a Python that is emulated or in a container, compiled at this machine's speed."""

import json
import re
from pathlib import Path

from onnx_matrix import processes

# What the worker imports before the runtime does.
_WORKER_IMPORTS = (
    "encodings.utf_8",
    "encodings.latin_1",
    "runpy",
    "pkgutil",
    "site",
    "json",
    "platform",
    "ctypes",
    "hashlib",
    "signal",
    "traceback",
    "typing",
    "numpy",
)


def precompile(python: Path, stdlib: Path, site: Path, distribution: str) -> None:
    """Compile what the worker and the distribution import, with a local `python` of the same minor version.

    It is only for speed, so failure is ignored.
    """
    records = site.glob(f"{distribution.replace('-', '_')}-*.dist-info/RECORD")
    listed = "".join(record.read_text(encoding="utf-8") for record in records)
    packages = sorted(set(re.findall(r"^(\w+)/__init__\.py,", listed, re.MULTILINE)))
    order = {"path": [str(stdlib), str(site)], "modules": [*_WORKER_IMPORTS, *packages]}
    script = Path(__file__).with_name("bytecode_script.py")
    processes.call([str(python), "-I", "-S", str(script), json.dumps(order)], timeout=600)
