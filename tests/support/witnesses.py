"""Witnesses that are Python functions, for tests of the golden and the noise."""

from dataclasses import dataclass, field

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.evidence import generated_inputs, goldens
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.evidence.trials import Trials
from onnx_matrix.execution import Outcome
from onnx_matrix.matrix import Catalogue, GoldenChoice
from onnx_matrix.packages.pypi import Release
from support.verdicts import Sets, normal, ran

X = normal(50)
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


def scripted_cells(fresh=False, **script):
    """Return an `EvidenceRunner` whose cells do as `ScriptedRunner` is told."""
    catalogue = Catalogue(lambda cell, refresh: [Release(version) for version in _RELEASES[cell.runtime]])
    return EvidenceRunner(ScriptedRunner(script), catalogue, lambda line: None, 300, fresh)


def right(x):
    return x


def wrong(x):
    return x + 1


def third(x):
    return x + 2


def shaky(x):
    """As right as can be told: its last bits decide its first."""
    return x + np.sin(x * np.float32(1e7)) / 100


def golden_of(case, evidence_runner):
    return goldens.run_goldens([(case, GoldenChoice())], evidence_runner)[0]


def settled(case, evidence_runner, golden=None, generation=None):
    """Return a case with generated inputs as a command would run it."""
    trials = Trials(golden or GoldenChoice(), evidence_runner)
    return generated_inputs.settle([generated_inputs.Draft(case, generation, trials)])[0]
