import pytest

from onnx_matrix import Options, hunt
from onnx_matrix.api.hunt import _with_known_cases
from onnx_matrix.cell import Cell
from onnx_matrix.errors import MatrixError, UsageError
from onnx_matrix.matrix import Matrix


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"on": ""}, "No cell was named"),
        ({"seconds": 0}, "--seconds cannot be 0"),
        ({"seconds": float("nan")}, "--seconds cannot be nan"),
        ({"models": 0}, "--models cannot be 0"),
        ({"options": Options(seed=-1)}, "--seed cannot be -1"),
        ({"options": Options(fresh=True)}, "no use for the option `fresh`"),
        ({"matrix": "model.onnx"}, "model.onnx is no matrix"),
    ],
)
def test_what_a_hunt_cannot_use_is_refused_before_it_starts(arguments, problem, own_folder):
    with pytest.raises(UsageError, match=problem):
        hunt(**{"on": "ort@1.20.1"} | arguments)


@pytest.mark.parametrize(
    ("path", "problem"),
    [("", "an empty name"), ("matrix.yaml", "is a matrix"), ("absent", "does not exist"), (".", "no case")],
)
def test_known_faults_must_be_cases(path, problem, own_folder):
    with pytest.raises(MatrixError, match=problem):
        _with_known_cases(Matrix(), Cell("ort", "1.20.1"), [path])
