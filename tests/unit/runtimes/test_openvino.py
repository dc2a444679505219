import sys

from onnx_matrix import runtimes
from onnx_matrix.cell import Build, Cell


def test_openvino_opts_out_of_telemetry_in_someones_own_interpreter():
    requirements = runtimes.requirements_of(
        Cell("openvino", "own", build=Build("own", python=sys.executable))
    )
    assert dict(requirements.env) == {"CI": "true", "OPENVINO_TELEMETRY_OPTOUT": "1"}
