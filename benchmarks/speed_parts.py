"""What `--speed` costs, and whether it can be believed on a busy machine."""

import contextlib
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import workloads
from measuring import OURS, Row, medians, run

from onnx_matrix import host, scope, storage
from onnx_matrix.cases import Case, CaseSource
from onnx_matrix.cases.loader import load
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Request
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.execution.speed import SpeedRequest

MOVE = ("--from", "ort@1.25.1", "--to", "ort@1.26.0")
CELL = Cell("ort", "1.26.0")
# Its repository on Hugging Face, and its file there.
MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
# It ends by itself, should the benchmark be killed.
SPIN = "import time\nwhile time.process_time() < 1200: pass"


def speed(home: Path) -> Iterator[Row]:
    from huggingface_hub import hf_hub_download

    command = [*OURS, "qualify", workloads.layered_case(home / "layers", 10), *MOVE]
    run(command, home)
    timed, plain = medians(5, lambda: run([*command, "--speed"], home), lambda: run(command, home))
    added = timed - plain
    figures = f"{timed:.2f} s, without it {plain:.2f} s"
    yield Row("qualify --speed, a small model", figures, f"{added:.2f} s more", "<= 2 s more", added <= 2)
    model = shutil.copy(hf_hub_download(*MINILM), home)
    seconds = run([*OURS, "qualify", model, *MOVE, "--speed", "--fresh"], home, codes=[0, 1])
    yield Row("qualify --speed --fresh, MiniLM", f"{seconds:.2f} s", "", "<= 30 s", seconds <= 30)


def busy(home: Path, trials: int = 100) -> Iterator[Row]:
    with scope.opened(), contextlib.closing(LocalRunner()) as runner:
        ten = Request(CELL, _layers(home, 10))
        thirteen = Request(CELL, _layers(home, 13))
        runner.run_many([ten, thirteen])
        with _every_core_busy():
            alike = _tally(runner, SpeedRequest.of(ten.case, CELL, CELL), trials)
            planted = _tally(runner, SpeedRequest(ten, thirteen, {"latency": 1.2}), trials)
    most = trials * 5 // 100
    yield Row(
        f"A release against itself {trials} times, every core busy",
        f"{alike['worse']} worse, {alike['unsettled']} unsettled",
        "",
        f"0 worse, <= {most} unsettled",
        alike["worse"] == 0 and alike["unsettled"] <= most,
    )
    yield Row(
        "The same, with 1.3 times the work",
        f"{planted['worse']} worse, {planted['unsettled']} unsettled",
        "",
        f">= {trials - most} worse",
        planted["worse"] >= trials - most,
    )


def _layers(home: Path, count: int) -> Case:
    folder = workloads.layered_case(home / f"layers{count}", count)
    return load(CaseSource(folder.name, str(folder)), storage.cached_blobs())


def _tally(runner: LocalRunner, request: SpeedRequest, trials: int) -> Counter[str]:
    """Count the trials in which any measure had each change. Every ten trials have new workers."""
    counts: Counter[str] = Counter()
    for number in range(trials):
        if number % 10 == 0:
            runner.close()
        comparison = runner.compare_speed(request)
        if comparison.unmeasured:
            sys.exit(comparison.unmeasured[0].detail)
        counts.update({ratio.change for ratio in comparison.ratios})
    return counts


@contextlib.contextmanager
def _every_core_busy() -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in range(host.cores())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
