import threading
from types import SimpleNamespace

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution.speed import SpeedRequest, sides
from onnx_matrix.reasons import Reason
from support import CASES, read_case


def test_a_browser_gives_no_times_and_that_is_no_failure():
    cell = Cell("ort-web", "1.23.2", webgpu=True)
    found = sides.measure(SpeedRequest.of(None, cell, cell), None, 60, print)
    assert [each.failed for each in found.unmeasured] == [False] * 3


def test_a_measurement_says_that_it_waits_for_another_and_starts_no_worker_meanwhile(empty_cache):
    steps = []
    is_waiting = threading.Event()

    def log(line):
        steps.append(line)
        is_waiting.set()

    def take(prepared, cell):
        steps.append("take")
        raise Unavailable(Reason.NO_WHEEL, "It has no wheel.")

    prepared = SimpleNamespace(environment=SimpleNamespace(via="native", emulated=False))
    pool = SimpleNamespace(prepare=lambda setup: prepared, finish_warming=lambda: None, take=take)
    cell = Cell("ort", "1.32.0")
    request = SpeedRequest.of(read_case(CASES / "pad-avgpool"), cell, cell)
    second = threading.Thread(target=sides.measure, args=(request, pool, 60, log))
    with storage.locked("speed"):
        second.start()
        assert is_waiting.wait(60)
        steps.append("released")
    second.join()
    assert steps == ["Waiting for another command's timing to end", "released", "take"]
