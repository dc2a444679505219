from onnx_matrix.generator import generate, probes, support_from
from onnx_matrix.generator.sample import TYPES


def test_a_cell_that_takes_every_probe_gets_every_type():
    assert support_from([probe.name for probe in probes()]).types == frozenset(TYPES)


def types_of(sample):
    return {array.dtype.name for array in (*sample.inputs.values(), *sample.expected.values())}


def test_a_cell_gets_no_opset_and_no_type_that_it_refused():
    old = [probe for probe in probes() if probe.model.opset_import[0].version <= 12]
    support = support_from([probe.name for probe in old if "float16" not in types_of(probe)])
    assert set(TYPES) - support.types == {"float16"}
    for number in range(40):
        sample = generate(0, number, support)
        assert sample.model.opset_import[0].version <= 12
        assert "float16" not in types_of(sample)
