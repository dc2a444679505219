"""repro.py: a script that shows a fault with nothing but the runtime and numpy."""

import io
import pprint
from pathlib import Path
from typing import Any

import numpy as np

from onnx_matrix import arrays, runtimes, storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.judging.judge import settings_for
from onnx_matrix.judging.kinds import scales_of
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance
from onnx_matrix.values import Value, is_exotic, is_float

SCRIPT, DATA = "repro.py", "data.npz"

_TEMPLATE = '''\
"""Runs model.onnx and compares its outputs with the expected ones. Exits 1 if they differ."""

import os
import sys

import numpy as np

HERE = os.path.dirname(os.path.abspath(__file__))
# Each name's array in data.npz; a list is a sequence, and None an empty optional.
INPUTS = {inputs}
EXPECTED = {expected}
# Each float array's atol and rtol. An atol that differs from value to value is an array in data.npz.
TOLERANCES = {tolerances}


{run}

def load(key):
    if not isinstance(key, str):
        return key and [load(member) for member in key]
    array = np.load(os.path.join(HERE, "data.npz"))[key]
    return array.astype(object) if array.dtype.kind == "U" else array


def same(got, key):
    if not isinstance(key, str):
        if key is None or not isinstance(got, list):
            return got is None and key is None
        return len(got) == len(key) and all(same(*pair) for pair in zip(got, key))
    got, expected = np.asarray(got), load(key)
    got = got.astype(object) if got.dtype.kind == "U" else got
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    if key not in TOLERANCES:
        return np.array_equal(got, expected)
    atol, rtol = TOLERANCES[key]
    wide = np.result_type(expected.dtype, np.float64)
    got, expected = got.astype(wide), expected.astype(wide)
    allowed = (load(atol) if isinstance(atol, str) else atol) + rtol * np.abs(expected)
    with np.errstate(all="ignore"):
        close = np.isfinite(expected) & (np.abs(got - expected) <= allowed)
    return np.all(close | (got == expected) | (np.isnan(got) & np.isnan(expected)))


def main():
    model = sys.argv[1] if len(sys.argv) > 1 else "model.onnx"
    outputs = run(os.path.join(HERE, model), {{name: load(key) for name, key in INPUTS.items()}})
    wrong = [name for name, key in EXPECTED.items() if name not in outputs or not same(outputs[name], key)]
    for name in wrong:
        print("%r is wrong\\ngot:\\n%r\\nexpected:\\n%r" % (name, outputs.get(name), load(EXPECTED[name])))
    print("FAIL" if wrong else "PASS")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
'''


def can_express(case: Case) -> bool:
    """numpy alone has no bfloat16, 8-bit floats or 4-bit integers, and the script reads no maps."""
    data = case.data_sets[0]

    def plain(value: Value) -> bool:
        return value.kind != "map" and not is_exotic(value.dtype) and all(map(plain, value.items))

    return all(map(plain, [*data.inputs.values(), *(data.expected or {}).values()])) and not case.libraries


def write(case: Case, cell: Cell, folder: Path, blobs: Blobs, name: str = SCRIPT) -> None:
    """Write the script for this cell, and its data, into the folder that holds the case's model."""
    settings = settings_for(case, Tolerance(), blobs)
    stored: dict[str, Any] = {}
    tolerances: dict[str, tuple[float | str, float]] = {}

    def default_rule(key: str, value: Value, output: str) -> tuple[float | str, float]:
        """Put |got - golden| <= limit * (|golden| + scale) in numpy's terms."""
        limit = settings.limit(output, value.dtype)
        atol = limit * scales_of(value, blobs, None, limit, value.dtype).at(0, stored[key].reshape(-1))
        if not atol.ndim:
            return float(f"{atol:.4g}"), limit
        stored[f"atol_{key}"] = atol.reshape(value.shape)
        return f"atol_{key}", limit

    def keys(value: Value, side: str, output: str | None) -> Any:
        if value.kind != "tensor":
            return [keys(item, side, output) for item in value.items] if value.kind == "sequence" else None
        key = f"{side}_{sum(known.startswith(side) for known in stored)}"
        array = arrays.load_tensor(value, blobs)
        stored[key] = array.astype(str) if value.dtype == "string" else array
        if output is not None and is_float(value.dtype):
            tolerances[key] = case.tolerance or default_rule(key, value, output)
        return key

    data = case.data_sets[0]
    checked = {port.name for port in case.model.outputs if not port.random}
    inputs = {name: keys(value, "input", None) for name, value in data.inputs.items()}
    expected = {
        name: keys(value, "output", name) for name, value in (data.expected or {}).items() if name in checked
    }
    literals = {"inputs": inputs, "expected": expected, "tolerances": tolerances}
    run = runtimes.RUNTIMES[cell.runtime].script(cell)
    text = _TEMPLATE.format(
        run=run, **{key: pprint.pformat(item, sort_dicts=False) for key, item in literals.items()}
    )
    storage.write_atomically(folder / name, text.encode())
    packed = io.BytesIO()
    np.savez(packed, **stored)
    storage.write_atomically(folder / DATA, packed.getvalue())
