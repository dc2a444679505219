"""`hunt` on real runtimes. Most tests put models of known faults in the generator's place."""

import contextlib
import json
import signal
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import onnx_matrix
from onnx_matrix import Options
from onnx_matrix.diagnosis import reduction
from onnx_matrix.diagnosis.reduction import reduce
from onnx_matrix.hunts import hunter
from onnx_matrix.hunts.screening import Batch, Screened, Suspect, Tally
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
    return {each.ruling: each.suspects for each in found.set_aside}


def test_each_fault_is_reported_once_and_is_known_to_the_next_hunt(monkeypatch, own_folder):
    plant(monkeypatch, RIGHT, BURIED_PAD, PAD, KERNEL_FAULT, KERNEL_FAULT, WRONG)
    found = hunt(options=Options(junit="junit.xml"))
    summary = [(each.status, each.ops, each.optimizers, each.suspects) for each in found.findings]
    assert summary == [
        ("mismatch", ("Pad", "AveragePool"), ("Pad_Fusion",), 2),
        ("mismatch", ("AveragePool",), (), 2),
    ]
    assert (found.exit_code, found.models, rulings(found)) == (1, 6, {"no-fault": 1})
    failed = {each.get("name") for each in ElementTree.parse("junit.xml").iterfind(".//failure/..")}
    assert failed >= {"01-mismatch-Pad_Fusion", "02-mismatch-AveragePool"}
    for finding in found.findings:
        assert run_script(finding.case, "1.20.1").stdout.split()[-1] == "FAIL"
    code, collected = ask("collect", found.folder, "--markdown", "hunt.md", cwd=".")
    assert (code, list(statuses(collected).values())) == (1, ["mismatch", "mismatch"])
    assert "2 faults found" in Path("hunt.md").read_text("utf-8")

    again = hunt(known=["results"])
    assert (again.exit_code, again.findings, [each.suspects for each in again.known]) == (0, (), [2, 2])


def test_a_fault_that_the_matrix_expects_is_only_counted(monkeypatch, own_folder):
    expect = {"case": "pad-avgpool", "cells": CELL, "status": "mismatch", "why": "reported"}
    runtime = {"name": "ort", "versions": ["1.20.1"]}
    matrix = {"cases": [str(CASES / "pad-avgpool")], "runtimes": [runtime], "expect": [expect]}
    Path("matrix.yaml").write_text(json.dumps(matrix), "utf-8")
    plant(monkeypatch, BURIED_PAD)
    found = hunt(matrix="matrix.yaml")
    assert (found.exit_code, [(each.optimizers, each.suspects) for each in found.known]) == (
        0,
        [(("Pad_Fusion",), 1)],
    )


def test_an_error_after_a_wrong_shape_is_put_down_to_the_node_that_made_it(monkeypatch, own_folder):
    graph = """g (float[2, 0] x) => (float[1, 2] y) <int64[1] axes = {-1}, int64[2] shape = {1, 2}> {
        sums = ReduceSum <keepdims = 0> (x, axes)
        y = Reshape(sums, shape)
    }"""
    model = text_model(graph)
    plant(monkeypatch, sample(model, {"x": np.zeros((2, 0), np.float32)}, {"y": np.float32([[0, 0]])}))
    assert [(each.status, each.ops) for each in hunt().findings] == [("mismatch", ("ReduceSum",))]


def test_a_crash_that_does_not_repeat_is_neither_a_finding_nor_clean(monkeypatch, own_folder):
    plant(monkeypatch, RIGHT, results=[Screened("crash", "signal", "Died of SIGSEGV.")])
    found = hunt()
    assert (found.exit_code, rulings(found)) == (3, {"inconclusive": 1})
    assert (Path(found.set_aside[0].case) / "model.onnx").is_file()


def test_a_reduced_case_that_passes_does_not_clear_its_suspect(monkeypatch, own_folder):
    def reduce_to_a_sound_case(*arguments, **keywords):
        sound = read_case(write_case(Path("sound"), RIGHT.model, list(RIGHT.inputs.values())))
        return replace(reduce(*arguments, **keywords), case=sound)

    monkeypatch.setattr(reduction, "reduce", reduce_to_a_sound_case)
    plant(monkeypatch, PAD)
    found = hunt()
    assert (found.exit_code, rulings(found)) == (3, {"inconclusive": 1})
    assert "its reduced case" in found.set_aside[0].detail


def test_an_error_that_may_be_a_limit_is_unsettled_until_it_is_known(monkeypatch, own_folder):
    plant(monkeypatch, REFUSED)
    found = hunt()
    assert (found.exit_code, rulings(found)) == (3, {"inconclusive": 1})
    again = hunt(known=found.set_aside[0].case)
    assert (again.exit_code, [each.suspects for each in again.known]) == (0, [1])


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
    with started("hunt", "--on", CELL, "--seed", 1, "--models", 10**6, "--json", cwd=tmp_path) as run:
        assert any(line.startswith("Found ") for line in run.stderr)
        children = run.children(recursive=True)
        run.send_signal(signal.SIGINT)
        answer = json.loads(run.communicate()[0])
    assert (run.returncode, answer["finished"], answer["format"]) == (130, False, 1)
    assert answer["models"] > 0 and all(map(has_ended, children))
    first = answer["findings"][0]
    replayed = ask("run", first["case"], "--on", first["cell"], cwd=tmp_path)[1]
    assert list(statuses(replayed).values()) == [first["status"]]


def test_a_cell_that_cannot_be_had_is_not_clean(tmp_path):
    done = command("hunt", "--on", "ort@1.20.1/macos/arm64", "--html", "hunt.html", cwd=tmp_path)
    assert done.returncode == 3 and "nothing was screened" in done.stdout
    assert "The cell is unavailable" in (tmp_path / "hunt.html").read_text("utf-8")
    assert command("collect", cwd=tmp_path).returncode == 3
