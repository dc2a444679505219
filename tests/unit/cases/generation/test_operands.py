import numpy as np


def test_scatter_indices_never_repeat(generate):
    graph = """g (float[3, 9] x, int64[3, 8] i, float[3, 8] u, int64[20, 2] j, float[20] v)
        => (float[] y, float[] z) { y = ScatterElements<axis=1>(x, i, u) z = ScatterND(x, j, v) }"""
    made = generate(graph)
    assert all(len(set(row)) == 8 and max(row) < 9 for row in made["i"].tolist())
    assert len(np.unique(made["j"], axis=0)) == 20 and (made["j"] < (3, 9)).all()


def test_a_shape_input_keeps_the_element_count(generate):
    x, shape = generate("g (float[n, 4, 5] x, int64[2] s) => (float[] y) { y = Reshape(x, s) }").values()
    assert shape.prod() == x.size and shape.min() > 1
