"""The API as a guest in another program."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import onnx_matrix
from onnx_matrix import Options, Progress, storage
from support import CASES
from support.processes import has_ended, quick_case

CELL = "ort@1.21.0"


class AfterEachJob(Progress):
    def __init__(self, action):
        self.action = action

    def advance(self, request, outcome):
        self.action()


def test_an_error_in_one_call_leaves_a_call_in_another_thread_alone(tmp_path):
    cases = [quick_case(tmp_path / f"case{number}") for number in range(4)]
    is_running = threading.Event()
    other_has_failed = threading.Event()

    def pause():
        is_running.set()
        assert other_has_failed.wait(120)

    def fail():
        raise RuntimeError("the caller's own")

    def run(action):
        options = Options(results=tmp_path / "results", repeat=5, jobs=1, progress=AfterEachJob(action))
        return onnx_matrix.run(cases, CELL, options)

    with ThreadPoolExecutor(1) as threads:
        steady = threads.submit(run, pause)
        assert is_running.wait(120)
        its_workers = [child for child in psutil.Process().children() if not has_ended(child)]
        with pytest.raises(RuntimeError, match="the caller's own"):
            run(fail)
        survived = [worker for worker in its_workers if not has_ended(worker)]
        other_has_failed.set()
        assert survived == its_workers != []
        assert [result.status for result in steady.result().results] == ["pass"] * 4


def test_two_explanations_at_once_give_what_each_gives_alone(tmp_path):
    def explain(name):
        options = Options(results=tmp_path / name)
        return onnx_matrix.explain(CASES / name, "ort@1.20.1", options, steps=["optimizer", "reduce"])

    with ThreadPoolExecutor(2) as threads:
        explanations = list(threads.map(explain, ["pad-avgpool", "buried-pad-avgpool"]))
    for explanation in explanations:
        assert explanation.optimisation.optimizers == ("Pad_Fusion",)
        assert len(explanation.reduction.nodes) == 2
        assert explanation.reproduces


def test_a_call_leaves_no_process_and_no_scratch_folder(tmp_path):
    def left():
        folders = set(storage.cache_folder("runs").glob(f"{os.getpid()}-*"))
        return folders, {child for child in psutil.Process().children() if not has_ended(child)}

    before = left()
    onnx_matrix.run(quick_case(tmp_path / "case"), CELL, Options(results=tmp_path))
    assert left() == before


PROGRAM = """
import logging, os, sys, warnings
import numpy, requests  # these add warning filters of their own
import onnx_matrix

def settings():
    own_filters = [entry for entry in warnings.filters if entry[1] or entry[3]]
    return own_filters, logging.root.level, logging.root.manager.disable, dict(os.environ), os.getcwd()

before = settings()
onnx_matrix.run(sys.argv[1], "ort@1.21.0", onnx_matrix.Options(results=sys.argv[2]))
import onnx_matrix.packages.pypi.pages
assert settings() == before
"""


def test_a_call_changes_none_of_the_programs_settings(tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM, quick_case(tmp_path / "case"), tmp_path], check=True)
