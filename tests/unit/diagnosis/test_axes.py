import pytest

from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.diagnosis import axes
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.host import host_arch, host_system
from onnx_matrix.matrix.syntax import parse
from support import CASES, read_case
from support.scripted import ruled_checker

OTHER_SYSTEM = "linux" if host_system() == "windows" else "windows"


@pytest.mark.parametrize(
    ("system", "tried"), [(OTHER_SYSTEM, [(host_system(), host_arch())]), (host_system(), [])]
)
def test_with_nothing_installed_only_this_machines_own_system_is_at_hand(system, tried):
    checker = ruled_checker(lambda request: "crash")
    checker.runner.is_prepared = lambda cell: False
    prober = Prober(checker, CaseSpec(read_case(CASES / "pad-avgpool")), Failure())
    cell = parse(f"ort@1.20.1/{system}")
    prober.result(cell)
    others, _ = axes.other_platforms(prober, cell, [])
    assert [(other.real_os, other.real_arch) for other in others] == tried
