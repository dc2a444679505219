import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from onnx_matrix.execution import Outcome
from onnx_matrix.worker import supervision


@pytest.mark.parametrize(
    ("runs", "stop", "stopped_at"),
    [
        ([40, 40], None, 80),
        ([40, 30, 29], None, 99),
        ([70, 1], "timeout", 61),
        ([1, 70], "timeout", 62),
        ([40, 40, 40], "timeout", 101),
    ],
)
def test_the_later_runs_have_a_limit_of_their_own(runs, stop, stopped_at, tmp_path, monkeypatch):
    job = {"kind": "run", "scratch": str(tmp_path), "timeout": 60, "memory": 0}
    report = Path(supervision.new_report(job))
    ends = [sum(runs[: count + 1]) for count in range(len(runs))]
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(supervision, "time", clock)

    def has_ended():
        clock.now += 1
        if clock.now in ends:
            with report.open("a") as file:
                print(json.dumps({"outputs": {}, "seconds": clock.now}), file=file)
        return clock.now == ends[-1]

    assert (supervision.watch(job, 0, has_ended), clock.now) == (stop, stopped_at)
    stored = Outcome("ok", seconds=ends[-1], first_seconds=ends[0])
    assert stored.came_within(60) == (stop is None)
