import importlib.util
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_matrix import arrays
from onnx_matrix.cases import suites
from onnx_matrix.cell import Cell
from onnx_matrix.errors import UsageError
from onnx_matrix.execution import Request
from support import read_case, text_model
from support.external_data import hub_snapshot

ORT, OLD_ORT = Cell("ort", "1.32.0"), Cell("ort", "1.19.2")
REFERENCE = Cell("reference", onnx.__version__)


def run(runner, blobs, case, cell=ORT):
    """The case's inputs and the cell's outputs, as arrays by name."""
    (outcome,) = runner.run_many([Request(cell, case)])
    assert outcome.state == "ok", outcome.detail
    values = case.data_sets[0].inputs | outcome.outputs[0]
    return {name: arrays.load(value, blobs) for name, value in values.items()}


def saved(tmp_path, model, **source):
    onnx.save(model, tmp_path / "m.onnx")
    return read_case(tmp_path / "m.onnx", **source)


@pytest.mark.parametrize("cell", [ORT, REFERENCE], ids=str)
def test_a_hub_snapshot_runs(tmp_path, runner, blobs, cell):
    got = run(runner, blobs, read_case(hub_snapshot(tmp_path)), cell)
    assert np.array_equal(got["y"], got["x"] + np.float32([0, 1, 2, 3]))


def test_a_contrib_operator_runs(tmp_path, runner, blobs):
    graph = "g (float[n, 4] x) => (float[n, 4] y) { y = com.microsoft.QuickGelu<alpha=1.0>(x) }"
    got = run(runner, blobs, saved(tmp_path, text_model(graph, domains=', "com.microsoft" : 1')))
    np.testing.assert_allclose(got["y"], got["x"] / (1 + np.exp(-got["x"])), rtol=1e-4)


def test_a_custom_operator_runs_only_with_its_library(tmp_path, runner, blobs):
    package = Path(importlib.util.find_spec("onnxruntime_extensions").origin).parent
    (library,) = [file for file in package.glob("_extensions_pydll*") if file.suffix in (".so", ".pyd")]
    graph = (
        "g (float[n, 3] x) => (float[n, 3] low, float[n, 3] high) { low, high = ai.onnx.contrib.NegPos(x) }"
    )
    model = text_model(graph, domains=', "ai.onnx.contrib" : 1')
    got = run(runner, blobs, saved(tmp_path, model, libraries=(str(library),)))
    assert np.array_equal(got["low"], np.minimum(got["x"], 0)) and np.array_equal(
        got["high"], np.maximum(got["x"], 0)
    )
    assert runner.run_many([Request(ORT, saved(tmp_path, model))])[0].state == "unsupported"


@pytest.mark.parametrize("cell", [ORT, OLD_ORT, REFERENCE], ids=str)
@pytest.mark.parametrize("kind", ["bfloat16", "float8e4m3fn", "float8e5m2", "int4", "uint4"])
def test_narrow_types_go_in_and_come_out_or_are_unsupported(tmp_path, runner, blobs, cell, kind):
    number = getattr(onnx.TensorProto, kind.upper())
    graph = f"""g ({kind}[3, 5] x) => (float[3, 5] wide, {kind}[3, 5] y)
        {{ wide = Cast<to=1>(x) y = Cast<to={number}>(wide) }}"""
    case = saved(tmp_path, text_model(graph, opset=21, ir=10))
    (outcome,) = runner.run_many([Request(cell, case)])
    if cell == OLD_ORT:
        assert outcome.state == "unsupported", outcome.detail
        return
    got = run(runner, blobs, case, cell)
    assert outcome.outputs[0]["y"] == case.data_sets[0].inputs["x"]
    assert np.array_equal(got["wide"], got["x"].astype(np.float32))


def test_the_onnx_suite_is_built_once_and_filtered_by_operator(runner, blobs):
    said = []
    everything = suites.suite_paths("onnx", (), said.append)
    chosen = suites.suite_paths("ONNX", ("hardswish", "SEQUENCEINSERT"), pytest.fail)
    assert len(everything) > 1500 and len(said) <= 1
    assert {suites.operator_of(path) for path in chosen} == {"HardSwish", "SequenceInsert"}
    assert "test_hardswish_expanded" in {path.name for path in chosen}
    for case in map(read_case, chosen):
        got, (atol, rtol) = run(runner, blobs, case), case.tolerance
        for name, value in case.data_sets[0].expected.items():
            wanted = np.concatenate(arrays.load(value, blobs), axis=None)
            np.testing.assert_allclose(np.concatenate(got[name], axis=None), wanted, rtol, atol)
    assert all(read_case(path).has_expected for path in everything[::7])
    with pytest.raises(UsageError, match="Did you mean 'Softmax'"):
        suites.suite_paths("onnx", ("sofmax",), pytest.fail)


def test_generated_inputs_are_valid_for_operators_that_are_particular(runner):
    operators = "Acosh,Expand,GatherElements,GatherND,Log,OneHot,Pad,Range"
    operators += ",Reshape,Resize,ScatterND,Slice,Split,Tile,TopK"
    paths = {
        suites.operator_of(path): path for path in reversed(suites.suite_paths("onnx", (operators,), print))
    }
    cases = [read_case(path / "model.onnx") for path in paths.values()]
    outcomes = dict(zip(paths, runner.run_many([Request(ORT, case) for case in cases]), strict=True))
    assert {op: o.detail for op, o in outcomes.items() if o.state not in ("ok", "unsupported")} == {}
    assert sum(outcome.state == "ok" for outcome in outcomes.values()) >= 12
