"""No TVM on the index still has the PRelu fault, so the output that its reporter saw stands in for a run."""

import onnx
import pytest

from onnx_matrix import arrays
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import judge_case
from onnx_matrix.evidence import goldens
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence
from support import CASES, read_case


@pytest.mark.parametrize(
    ("file", "status"), [("reported_wrong_output.pb", "mismatch"), ("test_data_set_0/output_0.pb", "pass")]
)
def test_the_collector_judges_it(blobs, file, status):
    folder = CASES / "prelu-slope-last-axis"
    spec = CaseSpec(read_case(folder))
    output = arrays.store(onnx.numpy_helper.to_array(onnx.load_tensor(folder / file)), blobs)
    outcome = Outcome("ok", ({spec.case.model.outputs[0].name: output},))
    evidence = Evidence(goldens.stored_golden(spec.case, spec.golden))
    (result,) = judge_case(spec, evidence, {Cell("tvm", "0.22.0"): [outcome]}, blobs)
    assert result.status == status
