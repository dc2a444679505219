import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns.near_miss import KINDS, NearMiss
from onnx_matrix.generator.patterns.quantisation import Grid, _bias
from onnx_matrix.generator.sample import Support


def test_every_bias_is_a_whole_number_of_steps():
    in_floats = 0
    for seed in range(30):
        graph = Builder(str(seed), Support(), 13)
        x = Grid("uint8", graph.constant(0.0371, "float32"), None)
        w = Grid("int8", graph.constant([0.0191, 0.1129], "float32"), None, 0)
        bias = _bias(graph, NearMiss(graph, [len(KINDS)]), x, w, 2)
        if bias:
            steps = bias.array / (x.scale.array * w.scale.array)
            np.testing.assert_allclose(steps, steps.round(), atol=0.01)
            in_floats += not graph.steps
    assert in_floats
