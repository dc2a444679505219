from pathlib import Path

import pytest

from onnx_matrix.cases import generated_sample, suites
from onnx_matrix.errors import UsageError
from onnx_matrix.generator.operators import OPERATORS
from onnx_matrix.generator.patterns import PATTERNS


def keep(monkeypatch, operators, patterns):
    monkeypatch.setattr(generated_sample, "OPERATORS", {name: OPERATORS[name] for name in operators})
    monkeypatch.setattr(generated_sample, "PATTERNS", {name: PATTERNS[name] for name in patterns})


def models():
    return {sample.name: sample.model.SerializeToString() for _, sample in generated_sample.samples()}


def test_a_case_does_not_depend_on_the_cases_before_it(monkeypatch):
    keep(monkeypatch, ["Relu"], ["transpose_chain"])
    few = models()
    keep(monkeypatch, ["Abs", "Relu"], ["copies", "transpose_chain"])
    assert few and few.items() < models().items()


def test_only_an_operator_that_needs_it_gets_a_newer_opset(monkeypatch):
    keep(monkeypatch, ["Cast", "Swish"], [])
    opsets = {subject: sample.model.opset_import[0].version for subject, sample in generated_sample.samples()}
    assert opsets["Cast"] <= 21 < opsets["Swish"]


def test_only_an_operator_that_needs_them_gets_strings(monkeypatch):
    keep(monkeypatch, ["Concat", "Gather", "StringConcat", "Tile"], [])
    with_strings = set()
    for subject, sample in generated_sample.samples():
        if any(array.dtype == object for array in sample.expected.values()):
            with_strings.add(subject)
    assert with_strings == {"StringConcat"}


def test_the_suite_is_built_once_without_outputs_and_is_picked_by_any_operator(empty_cache, monkeypatch):
    def build_here(command, **settings):
        generated_sample.build(Path(command[-1]))
        return 0, ""

    keep(monkeypatch, ["Softmax"], ["softmax", "pad_conv"])
    monkeypatch.setattr(suites.processes, "call", build_here)
    said = []
    everything = suites.suite_paths("generated", (), said.append)
    padded = suites.suite_paths("generated", ("pad",), said.append)
    assert said == ["Building the generated suite, once"]
    assert len({path.name.lower() for path in everything}) == len(everything)
    assert {path for path in everything if suites.operator_of(path) == "pad_conv"} <= set(padded)
    assert set(padded) < set(everything)
    assert all(list(path.glob("*/input_0.pb")) and not list(path.glob("*/output_*")) for path in everything)
    with pytest.raises(UsageError, match="Did you mean 'Softmax'"):
        suites.suite_paths("generated", ("Softmx",), print)
