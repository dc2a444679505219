"""The names and signatures that other programs may rely on. They may grow, and may not change."""

import dataclasses
import inspect

import pytest

import onnx_matrix

FUNCTIONS = {
    "add_sessions": "path",
    "assert_matches": "model inputs on options",
    "bisect": "case on options good bad speed measure",
    "collect": "folders options",
    "compare": "got golden options",
    "explain": "case on options good steps budget speed measure",
    "hunt": "on options seconds models matrix known",
    "qualify": "targets from_ to options explain",
    "run": "targets on options cell shard",
}
RECORDS = {
    "Bisection": "case series releases windows probes flaky exit_code",
    "Explanation": "case cell status bisection platforms optimisation reduction workarounds bundle exit_code",
    "Hunt": "cell seed folder models findings known set_aside exit_code",
    "Options": "case suite op inputs allow_pickle seed samples shape dim range library golden atol rtol "
    "cosine top_k ignore mask build timeout memory jobs fresh repeat results scheduler progress "
    "html junit markdown tolerances",
    "Qualification": "baseline candidates newest exit_code",
    "Result": "case cell outcome verdict status expected outputs",
    "Run": "results folder exit_code",
    "Verdict": "status reason detail identical differences metrics",
}


def test_the_exported_names():
    assert set(onnx_matrix.__all__) == {*FUNCTIONS, *RECORDS, "MatrixError", "Progress"}
    assert issubclass(onnx_matrix.MatrixError, Exception)
    assert callable(onnx_matrix.Progress().say)


@pytest.mark.parametrize(("name", "parameters"), FUNCTIONS.items())
def test_a_function_keeps_its_parameters_in_order(name, parameters):
    pinned = parameters.split()
    found = inspect.signature(getattr(onnx_matrix, name)).parameters
    assert list(found)[: len(pinned)] == pinned
    assert all(found[added].default is not inspect.Parameter.empty for added in list(found)[len(pinned) :])


@pytest.mark.parametrize(("name", "fields"), RECORDS.items())
def test_a_record_keeps_its_fields(name, fields):
    record = getattr(onnx_matrix, name)
    assert set(fields.split()) <= {*(field.name for field in dataclasses.fields(record)), *dir(record)}
