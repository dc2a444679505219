"""repro.mjs: a script that shows a fault with nothing but ONNX Runtime Web, and a browser for WebGPU."""

import base64
import json
from pathlib import Path
from typing import Any

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.bundle.repro import ScriptData
from onnx_matrix.storage import Blobs

DATA = "data.json"
_HEADING = "// Runs model.onnx and compares its outputs with the expected ones. Exits 1 if they differ.\n"


def write(case: Case, cell: Cell, folder: Path, blobs: Blobs, name: str) -> None:
    """Write the script for this cell, and its data, into the folder that holds the case's model."""
    parts = [_HEADING, runtimes.RUNTIMES[cell.runtime].script(cell)]
    for part in ("check.mjs", "in_browser.mjs" if cell.webgpu else "in_node.mjs"):
        parts.append(Path(__file__).with_name(part).read_text(encoding="utf-8"))
    storage.write_atomically(folder / name, "\n".join(parts).encode())
    storage.write_atomically(folder / DATA, json.dumps(_data_of(case, blobs), indent=1).encode())


def _data_of(case: Case, blobs: Blobs) -> dict[str, Any]:
    """Return the content of data.json, which check.mjs describes."""
    data = ScriptData(case, blobs)
    names = {port.name for port in case.model.outputs}
    runs = []
    for data_set in case.data_sets:
        inputs = {}
        carried = {}
        for name, value in data_set.inputs.items():
            if value.kind == "carried":
                carried[name] = value.source
            elif value.kind != "kept":
                inputs[name] = data.add(value)
        outputs = (data_set.expected or {}).items()
        expected = {output: data.add(value, output) for output, value in outputs if output in names}
        kept = [name for name, value in data_set.inputs.items() if value.kind == "kept"]
        runs.append({"inputs": inputs, "carried": carried, "kept": kept, "expected": expected})
    return {
        "runs": runs,
        "tolerances": data.tolerances,
        "otherDraws": data.other_draws,
        "externalData": case.model.external,
        "arrays": {key: _encoded(array) for key, array in data.arrays.items()},
    }


def _encoded(array: Any) -> dict[str, Any]:
    if array.dtype.kind == "U":
        return {"type": "string", "dims": array.shape, "data": array.reshape(-1).tolist()}
    return {"type": array.dtype.name, "dims": array.shape, "data": base64.b64encode(array.tobytes()).decode()}
