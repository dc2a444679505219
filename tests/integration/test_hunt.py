"""`hunt` on real runtimes. Most tests put models of known faults in the generator's place."""

import contextlib
import json
import signal
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import onnx_matrix
from onnx_matrix import Options
from onnx_matrix.diagnosis import reduction
from onnx_matrix.diagnosis.reduction import reduce
from onnx_matrix.hunts import hunter
from onnx_matrix.hunts.screen import Batch, Screened, Suspect, Tally
from support import CASES, ask, command, read_case, statuses, text_model, write_case
from support.bundles import run_script
from support.processes import has_ended, started
from support.screening import RIGHT, WRONG, sample, sample_of_case

CELL = "ort@1.20.1"
PAD = sample_of_case("pad-avgpool")
BURIED_PAD = sample_of_case("buried-pad-avgpool")
KERNEL_FAULT = sample_of_case("avgpool-ceil-include-pad")
REFUSED = sample(
    """g (float[1, 1, 2] x) => (float[1, 1, 3] y) {
        y = AveragePool <kernel_shape = [1], pads = [1, 0], count_include_pad = 1> (x)
    }""",
    {"x": np.float32([[[1, 2]]])},
    {"y": np.float32([[[0, 1, 2]]])},
)
WRONG_SHAPE = sample(
    """g (float[2, 0] x) => (float[1, 2] y) <int64[1] axes = {-1}, int64[2] shape = {1, 2}> {
        sums = ReduceSum <keepdims = 0> (x, axes)
        y = Reshape(sums, shape)
    }""",
    {"x": np.zeros((2, 0), np.float32)},
    {"y": np.float32([[0, 0]])},
)
PLANTED = (RIGHT, BURIED_PAD, PAD, KERNEL_FAULT, KERNEL_FAULT, WRONG_SHAPE, REFUSED, WRONG)


def with_rounding(case):
    return replace(case, allowed={name: 1e-4 * (1 + np.abs(array)) for name, array in case.expected.items()})


def plant(monkeypatch, *samples, results=None):
    """Have a hunt screen these samples. `results` stands in for what their batch gave."""
    samples = list(map(with_rounding, samples))

    class Planted:
        def __init__(self, screener, cell):
            screened = results or screener.screen(cell, samples)
            self.tally = Tally()
            self.suspects = []
            for number, (each, result) in enumerate(zip(samples, screened, strict=True)):
                self.tally.count(each, result)
                if result.is_suspect:
                    self.suspects.append(Suspect(number, each, result))

        def __iter__(self):
            yield Batch(self.tally, tuple(self.suspects))

    monkeypatch.setattr(
        hunter, "open_stream", lambda screener, cell, *_: contextlib.nullcontext(Planted(screener, cell))
    )


def hunt(cell=CELL, options=None, **keywords):
    return onnx_matrix.hunt(cell, options, models=1, **keywords)


def rulings(found):
    return {each.ruling: found.count(each.ruling) for each in found.set_aside}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """One hunt that several tests read, since each hunt has to start three runtimes."""
    folder = tmp_path_factory.mktemp("first")
    with pytest.MonkeyPatch.context() as monkeypatch:
        plant(monkeypatch, *PLANTED)
        return hunt(options=Options(results=folder / "results", junit=folder / "junit.xml"))


def test_each_fault_is_reported_once(first):
    summary = {(each.status, each.ops, each.optimizers, each.suspects) for each in first.findings}
    assert summary == {
        ("mismatch", ("Pad", "AveragePool"), ("Pad_Fusion",), 2),
        ("mismatch", ("AveragePool",), (), 2),
        ("mismatch", ("ReduceSum",), (), 1),  # and not the error of the Reshape that follows it
    }
    assert (first.exit_code, len(first.findings), first.models) == (1, 3, len(PLANTED))
    assert rulings(first) == {"no-fault": 1, "inconclusive": 1}


def test_findings_replay_and_are_reported(first, tmp_path):
    for finding in first.findings:
        assert run_script(finding.case, "1.20.1").stdout.split()[-1] == "FAIL"
    junit = ElementTree.parse(Path(first.folder).parents[1] / "junit.xml")
    failed = {each.get("name") for each in junit.iterfind(".//failure/..")}
    assert failed >= {"01-mismatch-Pad_Fusion", "02-mismatch-AveragePool"}
    code, collected = ask("collect", first.folder, "--markdown", "hunt.md", cwd=tmp_path)
    assert (code, set(statuses(collected).values())) == (1, {"mismatch"})
    assert "3 faults found" in (tmp_path / "hunt.md").read_text("utf-8")


def test_what_a_matrix_expects_or_an_earlier_hunt_holds_is_only_counted(first, monkeypatch, own_folder):
    expect = {"case": "pad-avgpool", "cells": CELL, "status": "mismatch", "why": "reported"}
    runtime = {"name": "ort", "versions": ["1.20.1"]}
    matrix = {"cases": [str(CASES / "pad-avgpool")], "runtimes": [runtime], "expect": [expect]}
    Path("matrix.yaml").write_text(json.dumps(matrix), "utf-8")
    (refused,) = (each.case for each in first.set_aside if each.ruling == "inconclusive")
    plant(monkeypatch, BURIED_PAD, KERNEL_FAULT, REFUSED)
    again = hunt(matrix="matrix.yaml", known=[Path(first.folder).parent, refused])
    seen = {Path(each.case).name: each.suspects for each in again.known if each.suspects}
    assert seen == {"pad-avgpool": 1, "02-mismatch-AveragePool": 1, Path(refused).name: 1}
    assert (again.exit_code, again.findings) == (0, ())


def test_a_failure_that_goes_away_is_neither_a_finding_nor_clean(monkeypatch, own_folder):
    """One suspect crashed only in its batch, and the other passes once it is reduced."""

    def reduce_to_a_sound_case(*arguments, **keywords):
        sound = read_case(write_case(Path("sound"), RIGHT.model, list(RIGHT.inputs.values())))
        return replace(reduce(*arguments, **keywords), case=sound)

    monkeypatch.setattr(reduction, "reduce", reduce_to_a_sound_case)
    plant(monkeypatch, RIGHT, PAD, results=[Screened("crash", "signal"), Screened("different")])
    found = hunt()
    assert (found.exit_code, rulings(found)) == (3, {"inconclusive": 2})
    assert all((Path(each.case) / "model.onnx").is_file() for each in found.set_aside)


def test_an_approximation_by_design_is_no_finding(monkeypatch, own_folder):
    graph = """g (float[2, 2] x) => (float[2, 2] y)
        <int8[2, 2] w = {36, 53, -5, -52}, float[2] scale = {0.5, 0.25}, int8[2] zero = {0, 0}> {
        weights = DequantizeLinear <axis = 1> (w, scale, zero)
        y = MatMul(x, weights)
    }"""
    x = np.float32([[0.013, 3.1], [-2.7, 0.031]])
    y = x @ np.float32([[18, 13.25], [-2.5, -13]])
    plant(monkeypatch, sample(text_model(graph, opset=21, ir=10), {"x": x}, {"y": y}))
    found = hunt("ort@1.32.0")
    # Which processors have the rounding kernel is the runtime's choice.
    assert (found.exit_code, found.count("limit")) == (0, found.suspects)


def test_ctrl_c_keeps_the_findings_and_leaves_nothing_behind(tmp_path):
    words = ("--on", CELL, "--seed", 2, "--models", 10**6, "--jobs", 1, "--json")
    with started("hunt", *words, cwd=tmp_path) as run:
        assert any(line.startswith("Found ") for line in run.stderr)
        children = run.children(recursive=True)
        run.send_signal(signal.SIGINT)
        answer = json.loads(run.communicate()[0])
    assert (run.returncode, answer["finished"], answer["format"]) == (130, False, 1)
    assert answer["models"] > 0 and all(map(has_ended, children))
    assert (tmp_path / answer["findings"][0]["case"] / "repro.py").is_file()


def test_a_cell_that_cannot_be_had_is_not_clean(tmp_path):
    done = command("hunt", "--on", "ort@1.20.1/macos/arm64", "--html", "hunt.html", cwd=tmp_path)
    assert done.returncode == 3 and "nothing was screened" in done.stdout
    assert "The cell is unavailable" in (tmp_path / "hunt.html").read_text("utf-8")
    assert command("collect", cwd=tmp_path).returncode == 3
