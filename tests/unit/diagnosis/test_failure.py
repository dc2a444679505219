from onnx_matrix.diagnosis.failure import _signature
from onnx_matrix.execution import Outcome


def test_hangs_are_alike_whatever_the_limit():
    whole, part = (Outcome("timeout", detail=f"No answer in {limit} s.") for limit in ("300", "3.25"))
    assert _signature(whole) == _signature(part) != _signature(Outcome("crash"))
