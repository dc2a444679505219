import numpy as np

from onnx_matrix.generator import generate, probes, support_from
from onnx_matrix.generator.sample import TYPES


def passes_when_narrowed(probe):
    """Whether a runtime that computes in 32 bits would pass the probe."""
    ((name, expected),) = probe.expected.items()
    narrow = {"float64": np.float32, "int64": np.int32}.get(expected.dtype.name, expected.dtype)
    with np.errstate(over="ignore"):
        return probe.accepts(name, expected.astype(narrow).astype(expected.dtype))


def test_a_cell_that_passes_every_probe_gets_every_type():
    support = support_from([probe.name for probe in probes()])
    assert support.types == frozenset(TYPES) and support.wide_integers


def test_a_cell_gets_no_opset_and_no_value_that_it_failed_on():
    old = [probe for probe in probes() if probe.model.opset_import[0].version <= 12]
    support = support_from([probe.name for probe in old if passes_when_narrowed(probe)])
    assert set(TYPES) - support.types == {"float64"}
    for number in range(40):
        sample = generate(0, number, support)
        assert sample.model.opset_import[0].version <= 12
        for array in sample.expected.values():
            assert array.dtype != np.float64
            assert array.dtype.kind not in "iu" or np.array_equal(array, array.astype(np.int32))
