"""The command spares itself `import onnx`; the API leaves onnx whole for the program that called it."""

import subprocess
import sys

import numpy as np
import pytest

from support import text_model, write_case

AFTER_THE_API = """
import onnx_matrix

assert onnx_matrix.run("case", on="reference").exit_code == 0

from onnx_matrix.graph import checks, proto

proto.containers()
checks.is_valid(proto.pb.ModelProto())

import onnx

assert onnx.onnx_ml_pb2.ModelProto is onnx.ModelProto
assert onnx.onnx_data_pb2.MapProto is onnx.MapProto
assert onnx.onnx_cpp2py_export.checker
"""
AFTER_THE_COMMAND = """
import sys
from onnx_matrix import cli

sys.argv[1:] = ["run", "case", "--on", "reference"]
try:
    cli.main()
except SystemExit as ending:
    assert ending.code == 0

from onnx_matrix.graph import checks, proto

proto.containers()
checks.is_valid(proto.pb.ModelProto())
assert "onnx" not in sys.modules
"""


@pytest.mark.parametrize("program", [AFTER_THE_API, AFTER_THE_COMMAND], ids=["api", "command"])
def test_only_the_command_loads_parts_of_onnx_alone(tmp_path, program):
    model = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    write_case(tmp_path / "case", model, [np.float32([1, 2])], [np.float32([-1, -2])])
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
