"""repro.py for a loss of speed or memory: it measures both sides with nothing but their runtime and numpy."""

import inspect
import pprint
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.bundle import contents, locales, repro
from onnx_matrix.execution.speed import Ratio
from onnx_matrix.graph.proto import pb
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import SpeedMeasure
from onnx_matrix.worker import gauges

WARM_UP = "warm_up.onnx"
GOOD_PREFIX = "good-"

_TEMPLATE = '''\
"""Measures model.onnx on two sides, which take turns, and prints the ratio. Exits 1 if it is above the limit.

    python repro.py GOOD_PYTHON     this Python has requirements.txt, and that one good-requirements.txt
    python repro.py --alone SIDE    one figure of the side "good" or "bad"
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from statistics import median

import numpy as np

HERE = os.path.dirname(os.path.abspath(__file__))
MEASURE = {measure!r}
LIMIT = {limit!r}
UNIT, PER_UNIT = {unit!r}
ROUNDS = 9
TURNS = {turns}
NAMES = {names}
# The variables that each side's process starts with.
VARIABLES = {variables}
SAME_PACKAGES = {same_packages}
# Each input's array in data.npz. A list in its place is a sequence, and None an empty optional.
INPUTS = {inputs}


{locales}{open_good}

{open_bad}

def load(key):
    if not isinstance(key, str):
        return key and [load(member) for member in key]
    array = np.load(os.path.join(HERE, "data.npz"))[key]
    return array.astype(object) if array.dtype.kind == "U" else array


{figures}

def figures_of(side):
    feeds = {{name: load(key) for name, key in INPUTS.items()}}
    open_model = open_good if side == "good" else open_bad
    open_model(os.path.join(HERE, "warm_up.onnx"))  # so that the import is not measured
    return figures(open_model, os.path.join(HERE, "model.onnx"), feeds, side)


def serve(side):
    """Say when this process is ready, and then give a figure for each line of input."""
    source = figures_of(side)
    print("\\nfigure 0", flush=True)
    for _ in sys.stdin:
        print("\\nfigure %r" % next(source), flush=True)


def read_figure(process):
    for line in process.stdout:
        if line.startswith("figure "):
            return float(line.split()[1])
    sys.exit("A side ended early, with the error above.")


def one_round(pythons, order):
    """Start a new process for each side, and return each side's figures."""
    processes = {{}}
    for side in order:
        command = [pythons[side], os.path.abspath(__file__), "--serve", side]
        variables = {{**os.environ, **VARIABLES[side]}}
        processes[side] = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables, text=True, errors="replace"
        )
        read_figure(processes[side])
    found = {{"good": [], "bad": []}}
    for _ in range(TURNS):
        for side in order:
            print(file=processes[side].stdin, flush=True)
            found[side].append(read_figure(processes[side]))
        order = order[::-1]
    for process in processes.values():
        process.communicate()
    return found


def compare(pythons):
    found = {{"good": [], "bad": []}}
    order = ["good", "bad"]
    for _ in range(ROUNDS):
        for side, its_figures in one_round(pythons, order).items():
            found[side] += its_figures
        order.reverse()
    for side in found:
        print("%s: %.4g %s" % (NAMES[side], median(found[side]) / PER_UNIT, UNIT))
    ratio = median(bad / good for good, bad in zip(found["good"], found["bad"]))
    print("%s ratio: %.2f (the limit is %g)" % (MEASURE, ratio, LIMIT))
    print("FAIL" if ratio > LIMIT else "PASS")
    return 1 if ratio > LIMIT else 0


def main(words):
    if len(words) == 2 and words[0] == "--serve":
        return serve(words[1])
    if len(words) == 2 and words[0] == "--alone":
        os.environ.update(VARIABLES[words[1]])
        return print("%s: %.4g %s" % (MEASURE, next(figures_of(words[1])) / PER_UNIT, UNIT))
    if not words and SAME_PACKAGES:
        words = [sys.executable]
    if len(words) != 1 or words[0].startswith("-"):
        print(__doc__)
        return 2
    return compare({{"good": words[0], "bad": sys.executable}})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
'''
_LATENCY = '''\
def figures(open_model, path, feeds, side):
    """Yield the typical run of each short burst."""
    run = open_model(path)
    for _ in range(3):
        run(feeds)
    while True:
        seconds = []
        while sum(seconds) < 0.002:
            began = time.perf_counter()
            run(feeds)
            seconds.append(time.perf_counter() - began)
        yield median(seconds)
'''
_LOAD = '''\
def figures(open_model, path, feeds, side):
    """Yield the time that the model takes to open."""
    began = time.perf_counter()
    run = open_model(path)
    if side in {compiling!r}:  # the sides that compile the model in their first run
        run(feeds)
    yield time.perf_counter() - began
'''
_MEMORY = '''\
import contextlib
import ctypes


{gauge}

def figures(open_model, path, feeds, side):
    """Yield how far the peak of this process's memory rises. Less than 1 MB counts as that."""
    before = peak_memory()
    run = open_model(path)
    for _ in range(3):
        run(feeds)
    yield max(peak_memory() - before, 1e6)
'''


def write_and_check(
    case: Case, good: Result, bad: Result, whole: Ratio, folder: Path, checker: Checker
) -> str:
    """Write repro.py and the lists of packages, and run each side of it. Return what is amiss, or nothing."""
    contents.write_requirements(bad, folder)
    contents.write_requirements(good, folder, GOOD_PREFIX)
    sides = {"good": good.cell, "bad": bad.cell}
    are_python = all(runtimes.RUNTIMES[cell.runtime].source == "pypi" for cell in sides.values())
    if not are_python or not repro.can_express(case):
        return (
            "There is no repro.py: Python and numpy alone cannot run this case. "
            "`onnx-matrix qualify --speed` measures the bundle."
        )
    write(case, good, bad, whole, folder, checker.blobs)
    packed = contents.with_files(case, [repro.SCRIPT, repro.DATA, WARM_UP])
    requests = [
        contents.script_request(cell, packed, [repro.SCRIPT, "--alone", side]) for side, cell in sides.items()
    ]
    for request, outcome in zip(requests, checker.run_requests(requests), strict=True):
        if (ending := contents.how_it_ended(outcome)) != "exit 0":
            return f"repro.py does not run on {request.cell} ({ending}). {outcome.detail}".strip()
    return ""


def write(case: Case, good: Result, bad: Result, whole: Ratio, folder: Path, blobs: Blobs) -> None:
    """Write the script and its data into the folder that holds the case's model."""
    sides = {"good": good, "bad": bad}
    data = repro.ScriptData(case, blobs)
    inputs = {name: data.add(value) for name, value in case.data_sets[-1].inputs.items()}
    text = _TEMPLATE.format(
        measure=whole.measure,
        limit=whole.limit,
        unit=("MB", 1e6) if whole.measure == "memory" else ("ms", 1e-3),
        turns=8 if whole.measure == "latency" else 1,
        names={side: str(result.cell) for side, result in sides.items()},
        variables=pprint.pformat({side: _variables(result) for side, result in sides.items()}),
        same_packages=has_same_packages(good, bad),
        inputs=pprint.pformat(inputs, sort_dicts=False),
        locales=locales.script_lines(case.model),
        open_good=_opener(good.cell, "open_good"),
        open_bad=_opener(bad.cell, "open_bad"),
        figures=_figures(whole.measure, sides),
    )
    storage.write_atomically(folder / repro.SCRIPT, text.encode())
    storage.write_atomically(folder / WARM_UP, _warm_up_model().SerializeToString())
    data.write(folder)


def has_same_packages(good: Result, bad: Result) -> bool:
    """Whether one environment serves both sides, which then differ only in their options."""
    return good.cell.build == bad.cell.build and good.outcome.packages == bad.outcome.packages


def _variables(result: Result) -> dict[str, str]:
    return dict(runtimes.requirements_of(result.cell).env) | contents.variables_of(result)


def _opener(cell: Cell, name: str) -> str:
    return runtimes.RUNTIMES[cell.runtime].script(cell).replace("def open_model(", f"def {name}(", 1)


def _figures(measure: SpeedMeasure, sides: dict[str, Result]) -> str:
    """Return the source of the function that takes this measure."""
    if measure == "latency":
        return _LATENCY
    if measure == "memory":
        sources = inspect.getsource(gauges.peak_memory), inspect.getsource(gauges.MemoryCounters)
        return _MEMORY.format(gauge="\n\n".join(sources))
    compiling = []
    for side, result in sides.items():
        if runtimes.RUNTIMES[result.cell.runtime].compiles_in_first_run:
            compiling.append(side)
    return _LOAD.format(compiling=compiling)


def _warm_up_model() -> "pb.ModelProto":
    """Return a model of one Relu, which every release of every runtime opens."""
    model = pb.ModelProto(ir_version=7)
    model.opset_import.add(version=13)
    graph = model.graph
    graph.name = "warm_up"
    graph.node.add(op_type="Relu", input=["x"], output=["y"])
    for port in (graph.input.add(name="x"), graph.output.add(name="y")):
        port.type.tensor_type.elem_type = pb.TensorProto.FLOAT
        port.type.tensor_type.shape.dim.add(dim_value=1)
    return model
