"""Runs, swaps, damages, merges and judges again in any order.

A wrong model never passes, and a right one never fails.
"""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from onnx import TensorProto

import onnx_matrix
from onnx_matrix import MatrixError, Options, Progress, storage
from support import text_model, write_case

CELLS = ("ort@1.21.0", "ort@1.21.0/opt=disable")
X = np.float32([1, 2, 3, 4])
# What is installed is shared with the other tests. All that a run stores is this test's own, to damage.
INSTALLED = ("environments", "tools", "index", "downloads", "locks", "proofs")
HARMS = {
    "zeroed": lambda data: bytes(len(data)),
    "cut short": lambda data: data[: len(data) // 2],
    "one bit flipped": lambda data: data[:-1] + bytes([data[-1] ^ 0x40]) if data else data,
}
places = st.sampled_from(["graph", "weights"])
cell_lists = st.lists(st.sampled_from(CELLS), min_size=1, unique=True)
harms = st.sampled_from(sorted(HARMS))


@dataclass
class Recorded:
    folder: Path
    model: frozenset
    cells: list
    loose: bool
    disturbed: bool


class During(Progress):
    """Acts once: after the case was read, or after the first job."""

    def __init__(self, moment, action):
        self.actions = {moment: action}

    def begin(self, requests):
        self.actions.pop("begin", lambda: None)()

    def advance(self, request, outcome):
        self.actions.pop("advance", lambda: None)()


def overwrite(file, data):
    """In place, keeping the time of modification, as `cp -p` does."""
    before = file.stat()
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def model(operator):
    made = text_model(f"g (float[4] x) => (float[4] y) {{ y = {operator}(x, w) }}")
    weights = made.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[1])
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")
    return made


class Project(RuleBasedStateMachine):
    """One case that should double its input. Its graph, its weights or both can be wrong."""

    def __init__(self, root, shared_cache, monkeypatch):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(dir=root))
        self.cache = self.home / "cache"
        self.cache.mkdir()
        for name in INSTALLED:
            (shared_cache / name).mkdir(parents=True, exist_ok=True)
            (self.cache / name).symlink_to(shared_cache / name)
        monkeypatch.setenv("ONNX_MATRIX_CACHE", str(self.cache))
        self.case = write_case(self.home / "case", model("Mul"), [X], [2 * X])
        np.float32([2]).tofile(self.case / "weights.bin")
        self.faults = frozenset()
        self.runs = []

    @initialize(wrong=st.booleans())
    def start(self, wrong):
        if wrong:
            self.swap("weights")
        self.run(list(CELLS), loose=False)

    @rule(place=places)
    def swap(self, place):
        self.faults ^= {place}
        is_wrong = place in self.faults
        if place == "graph":
            overwrite(self.case / "model.onnx", model("Sub" if is_wrong else "Mul").SerializeToString())
        else:
            overwrite(self.case / "weights.bin", np.float32([3 if is_wrong else 2]).tobytes())

    @rule(folder=st.sampled_from(["blobs", "outcomes", "noise", "workers"]), harm=harms)
    def damage_the_cache(self, folder, harm):
        for file in (self.cache / folder).rglob("*"):
            if file.is_file() and file.suffix != ".pyc":
                overwrite(file, HARMS[harm](file.read_bytes()))

    @rule(cells=cell_lists, loose=st.booleans())
    def run(self, cells, loose):
        self._run(cells, loose, None)

    @rule(cells=cell_lists, place=places, moment=st.sampled_from(["begin", "advance"]), back=st.booleans())
    def swap_during_a_run(self, cells, place, moment, back):
        before = self.faults
        self._run(cells, False, During(moment, lambda: self.swap(place)))
        if back and self.faults != before:
            self.swap(place)
        self.run(cells, loose=False)

    @rule(cells=cell_lists, harm=harms, moment=st.sampled_from(["begin", "advance"]))
    def damage_during_a_run(self, cells, harm, moment):
        self._run(cells, False, During(moment, lambda: self.damage_the_cache("blobs", harm)))
        self.run(cells, loose=False)

    def _run(self, cells, loose, disturbance):
        faults = self.faults
        results = self.home / "jobs" / str(len(self.runs))
        options = Options(results=results, atol=100 if loose else None, progress=disturbance or Progress())
        try:
            done = onnx_matrix.run(self.case, cells, options)
        except MatrixError:
            assert disturbance
            shutil.rmtree(results)
            return
        allowed = {"mismatch" if faults and not loose else "pass"}
        if disturbance:
            allowed.add("unavailable")
        assert {result.status for result in done.results} <= allowed
        assert len(done.results) == len(cells)
        self.runs.append(Recorded(done.folder, faults, cells, loose, disturbance is not None))

    @precondition(lambda self: self.runs)
    @rule(data=st.data(), harm=harms)
    def damage_a_stored_run(self, data, harm):
        stored = data.draw(st.sampled_from(self.runs))
        stored.disturbed = True
        for file in (stored.folder / "tensors").iterdir():
            overwrite(file, HARMS[harm](file.read_bytes()))

    @precondition(lambda self: self.runs)
    @rule(data=st.data(), atol=st.sampled_from([None, 1e-3]))
    def merge_and_judge_again(self, data, atol):
        runs = data.draw(st.lists(st.sampled_from(self.runs), min_size=1, max_size=3, unique_by=id))
        are_alike = len({(run.model, run.loose and atol is None) for run in runs}) == 1
        are_sound = not any(run.disturbed for run in runs)
        try:
            merged = onnx_matrix.collect([run.folder for run in runs], Options(atol=atol))
        except MatrixError:
            assert not (are_alike and are_sound)
            return
        assert are_alike
        assert {str(result.cell) for result in merged.results} == {cell for run in runs for cell in run.cells}
        is_excused = runs[0].loose and atol is None
        allowed = {"mismatch" if runs[0].model and not is_excused else "pass"}
        if not are_sound:
            allowed.add("unavailable")
        assert {result.status for result in merged.results} <= allowed


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links, and a time of last change")
def test_no_order_of_events_gives_a_wrong_verdict(tmp_path, monkeypatch):
    shared_cache = storage.cache_root()
    # Shrinking would take minutes on a real runtime, and ten steps can be read as they are.
    quick = settings(
        phases=[Phase.generate],
        max_examples=15,
        stateful_step_count=10,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Project(tmp_path, shared_cache, monkeypatch), settings=quick)
