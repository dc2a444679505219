"""Verdicts on arrays, and a runner whose cells are Python functions."""

from dataclasses import dataclass, field

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Witness
from onnx_matrix.judging.judge import Judge
from onnx_matrix.matrix import Catalogue
from onnx_matrix.packages.pypi import Release
from onnx_matrix.tolerance import Rule, Tolerance


def f32(*values):
    return np.array(values, np.float32)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


class Sets(tuple):
    """Several data sets, where a helper would otherwise take one."""


def stored(side):
    """Each data set is a mapping of names to values, or the one output `y`."""
    named = [
        each if isinstance(each, dict) else {"y": each} for each in (side if type(side) is Sets else [side])
    ]
    blobs = storage.cached_blobs()
    return tuple({name: arrays.store(item, blobs) for name, item in each.items()} for each in named)


def ran(side, **facts):
    return Outcome("ok", stored(side), ran=facts)


def judge_of(want, *, outputs=None, ports=(), inputs=None, noise=None, rival=None, golden=None, **rule):
    """`rule` holds for all outputs; `outputs` has rules by name, and `golden` the golden's other fields."""
    expected = stored(want)
    feeds = stored(inputs or {})[0]
    data_sets = tuple(DataSet(f"set{number}", feeds) for number in range(len(expected)))
    case = Case("case", Model("", "", 0, (), tuple(ports)), data_sets)
    other = None if rival is None else Witness("the rival", stored(rival))
    chosen = Golden("expected", "", Witness("the witness", expected), other, **(golden or {}))
    evidence = Evidence(chosen, None if noise is None else ({"y": noise},) * len(expected))
    return Judge(case, evidence, Tolerance(Rule(**rule), outputs or {}), storage.cached_blobs())


def verdict(got, want, *, precision="", **settings):
    return judge_of(want, **settings).verdict(ran(got, precision=precision))


def status(got, want, **settings):
    return verdict(got, want, **settings).status


def port(dtype="float32", **traits):
    return [Port("y", dtype=dtype, **{"precision": dtype} | traits)]


_RELEASES = {
    "reference": ("1.22.0", "1.24.0"),
    "ort": ("1.32.0",),
    "tvm": ("0.27.0",),
    "openvino": ("2026.0.0",),
}


def role(cell):
    if cell.runtime == "reference" and cell.version == "1.22.0":
        return "older"
    return "elsewhere" if cell.arch else cell.runtime


@dataclass
class ScriptedRunner:
    """By `role`, a function of the input `x` or the state to fail with. Any other cell is unavailable."""

    script: dict
    asked: list = field(default_factory=list)

    def run_many(self, requests, on_done=None):
        return [self._run(request) for request in requests]

    def _run(self, request):
        self.asked.append(role(request.cell))
        act = self.script.get(role(request.cell), "unavailable")
        if isinstance(act, str):
            return Outcome(act, detail=f"It says {act}.")
        inputs = (arrays.load(data.inputs["x"], storage.cached_blobs()) for data in request.case.data_sets)
        return ran(Sets(map(act, inputs)))


def scripted_bench(fresh=False, **script):
    catalogue = Catalogue(lambda cell, refresh: [Release(version) for version in _RELEASES[cell.runtime]])
    return EvidenceRunner(ScriptedRunner(script), catalogue, lambda line: None, 300, fresh)
