"""repro.py: a script that shows a fault with nothing but the runtime and numpy."""

import io
import pprint
from pathlib import Path
from typing import Any

import numpy as np

from onnx_matrix import arrays, runtimes, storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.bundle import locales
from onnx_matrix.judging.kinds import scales_of
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Tolerance
from onnx_matrix.values import Value, is_exotic, is_float

SCRIPT = "repro.py"
DATA = "data.npz"

_TEMPLATE = '''\
"""Runs model.onnx and compares its outputs with the expected ones. Exits 1 if they differ."""

import os
import sys

import numpy as np

HERE = os.path.dirname(os.path.abspath(__file__))
# For each run of the one session, each name's array in data.npz.
# A list in its place is a sequence, and None an empty optional.
INPUTS = {inputs}
EXPECTED = {expected}
# Each float array's atol and rtol. An atol that differs from value to value is an array in data.npz.
TOLERANCES = {tolerances}


{locales}{run}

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
{other_draws}\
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


def overwrite(item):
    if isinstance(item, list):
        for member in item:
            overwrite(member)
    elif item is not None:
        item[...] = "?" if item.dtype == object else item == 0


def wrong_outputs(run, inputs, expected):
    feeds = {{name: load(key) for name, key in inputs.items()}}
    outputs = run(feeds)
    # A program reuses its arrays after the call, which must not change the outputs.
    overwrite(list(feeds.values()))
    wrong = [name for name, key in expected.items() if name not in outputs or not same(outputs[name], key)]
    for name in wrong:
        print("%r is wrong\\ngot:\\n%r\\nexpected:\\n%r" % (name, outputs.get(name), load(expected[name])))
    return wrong


{carry}\
def main():
    model = sys.argv[1] if len(sys.argv) > 1 else "model.onnx"
    run = open_model(os.path.join(HERE, model))
{carry_call}\
    wrong = []
    for number, (inputs, expected) in enumerate(zip(INPUTS, EXPECTED), 1):
        print("Run %d" % number)
        wrong += wrong_outputs(run, inputs, expected)
    print("FAIL" if wrong else "PASS")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
'''
_OTHER_DRAWS = """\
    if key in {keys}:
        # These hold other random draws, so only another type, a new NaN or infinity, or a constant is wrong.
        if got.dtype.kind == "f" and np.isfinite(expected).all() and not np.isfinite(got).all():
            return False
        is_stuck = got.size >= 16 and np.unique(got).size == 1 < np.unique(expected).size
        return got.dtype == expected.dtype and not is_stuck
"""
_CARRY = """\
# After each run, the inputs that take the value of one of its outputs. The others keep theirs.
FEEDS = {feeds}


def carrying_state(run):
    from copy import deepcopy

    state = {{}}
    feeds = iter(FEEDS)

    def step(inputs):
        state.update(deepcopy(inputs))
        outputs = run({{**deepcopy(state), **inputs}})
        state.update({{name: deepcopy(outputs[output]) for name, output in next(feeds, {{}}).items()}})
        return outputs

    return step


"""


def can_express(case: Case) -> bool:
    """Whether a script can hold the case, with numpy's types alone and no library of custom operators."""
    values: list[Value] = []
    for data_set in case.data_sets:
        values += [*data_set.inputs.values(), *(data_set.expected or {}).values()]
    return not case.libraries and all(map(_is_plain, values))


def _is_plain(value: Value) -> bool:
    # numpy alone has no bfloat16, 8-bit floats or 4-bit integers, and the script reads no maps.
    return value.kind != "map" and not is_exotic(value.dtype) and all(map(_is_plain, value.items))


def write(case: Case, cell: Cell, folder: Path, blobs: Blobs, name: str = SCRIPT) -> None:
    """Write the script for this cell, and its data, into the folder that holds the case's model."""
    data = ScriptData(case, blobs)
    names = {port.name for port in case.model.outputs}
    inputs = []
    expected = []
    for data_set in case.data_sets:
        given = {
            port: value for port, value in data_set.inputs.items() if value.kind not in ("carried", "kept")
        }
        inputs.append({port: data.add(value) for port, value in given.items()})
        outputs = (data_set.expected or {}).items()
        expected.append({output: data.add(value, output) for output, value in outputs if output in names})
    text = _TEMPLATE.format(
        locales=locales.script_lines(case.model),
        run=runtimes.RUNTIMES[cell.runtime].script(cell),
        other_draws=_OTHER_DRAWS.format(keys=data.other_draws) if data.other_draws else "",
        carry=_CARRY.format(feeds=pprint.pformat(_feeds(case))) if case.has_steps else "",
        carry_call="    run = carrying_state(run)\n" if case.has_steps else "",
        inputs=pprint.pformat(inputs, sort_dicts=False),
        expected=pprint.pformat(expected, sort_dicts=False),
        tolerances=pprint.pformat(data.tolerances, sort_dicts=False),
    )
    storage.write_atomically(folder / name, text.encode())
    data.write(folder)


def _feeds(case: Case) -> list[dict[str, str]]:
    """Return for each step but the last the inputs that the next takes from it, each with its output."""
    feeds = []
    for data_set in case.data_sets[1:]:
        feeds.append(
            {name: value.source for name, value in data_set.inputs.items() if value.kind == "carried"}
        )
    return feeds


class ScriptData:
    """Gathers the arrays of data.npz, and the tolerance of each expected one."""

    def __init__(self, case: Case, blobs: Blobs) -> None:
        self.arrays: dict[str, Any] = {}
        self.tolerances: dict[str, tuple[float | str, float]] = {}
        self.other_draws: list[str] = []
        """The keys of expected arrays whose random draws the script's cell may not repeat."""
        self._case = case
        self._blobs = blobs
        self._settings = settings_for(case, Tolerance(), blobs)

    def add(self, value: Value, output: str | None = None) -> Any:
        """Add an input, or the expected value of `output`. Return its key, a list of keys, or None."""
        if value.kind == "sequence":
            return [self.add(item, output) for item in value.items]
        if value.kind != "tensor":
            return None
        prefix = "input" if output is None else "output"
        number = sum(key.startswith(prefix) for key in self.arrays)
        key = f"{prefix}_{number}"
        array = arrays.load_tensor(value, self._blobs)
        self.arrays[key] = array.astype(str) if value.dtype == "string" else array
        if output is not None and self._settings.ports[output].random and not self._case.generator:
            self.other_draws.append(key)
        elif output is not None and is_float(value.dtype):
            self.tolerances[key] = self._case.tolerance or self._default_rule(key, value, output)
        return key

    def write(self, folder: Path) -> None:
        packed = io.BytesIO()
        np.savez(packed, **self.arrays)
        storage.write_atomically(folder / DATA, packed.getvalue())

    def _default_rule(self, key: str, value: Value, output: str) -> tuple[float | str, float]:
        """Return |got - golden| <= limit * (|golden| + scale) as numpy's atol and rtol."""
        limit = self._settings.limit(output, value.dtype)
        scales = scales_of(value, self._blobs, None, limit, value.dtype, self._settings.floor(output))
        atol = limit * scales.at(0, self.arrays[key].reshape(-1))
        if not atol.ndim:
            return float(f"{atol:.4g}"), limit
        self.arrays[f"atol_{key}"] = atol.reshape(value.shape)
        return f"atol_{key}", limit
