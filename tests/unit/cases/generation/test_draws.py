import hashlib

from onnx_matrix.cases.generation.draws import Draws


def test_the_stream_is_pinned_so_that_shards_agree():
    draws = Draws(0, 0, "x")
    drawn = [draws.bell(500), draws.uniform(500, -1, 2), draws.integers(500, -5, 9), draws.distinct(9, 50)]
    digest = hashlib.sha256(repr([part.tolist() for part in drawn]).encode()).hexdigest()
    assert digest[:16] == "f778c32081b28b7c"


def test_floats_have_mean_zero_and_variance_one():
    values = Draws(0, 0, "x").bell(100_000)
    assert abs(values.mean()) < 0.01 and abs(values.std() - 1) < 0.01
