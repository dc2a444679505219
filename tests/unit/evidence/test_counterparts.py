import numpy as np
import pytest

from onnx_matrix import arrays
from onnx_matrix.evidence.counterparts import find_cuts
from onnx_matrix.graph.regions import Cut

pytestmark = pytest.mark.usefixtures("empty_cache")
FIRST, SECOND = np.random.default_rng(0).integers(-100, 100, (2, 1, 4, 4, 4), np.int8)


@pytest.fixture
def find(blobs):
    """Find the cuts `a` and `b`, whose guides are FIRST and SECOND, among tensors of uint8 with scales."""

    def found(scale_of_b, **tensors):
        cuts = {"a": Cut("a", "int8", 0.1, -3), "b": Cut("b", "int8", scale_of_b, -3)}
        guide = {"a": arrays.store(FIRST, blobs), "b": arrays.store(SECOND, blobs)}
        candidates = {}
        stored = {}
        for name, (values, scale) in tensors.items():
            candidates[name] = Cut(name, "uint8", scale, 125)
            stored[name] = arrays.store((values.astype(int) + 128).astype(np.uint8), blobs)
        values = find_cuts(cuts, guide, candidates, stored, blobs)
        return {name: arrays.load_tensor(value, blobs).tolist() for name, value in values.items()}

    return found


def test_a_cut_is_found_renamed_shifted_and_transposed(find):
    moved = FIRST + 1
    found = find(0.1, one=(SECOND.reshape(-1), 0.1), two=(moved.transpose(0, 2, 3, 1), 0.1))
    assert found == {"a": moved.tolist(), "b": SECOND.tolist()}


def test_a_cut_that_was_fused_away_is_not_mistaken_for_another(find):
    assert list(find(0.1, one=(FIRST, 0.1))) == ["a"]
    assert not find(0.1, one=(FIRST, 0.2))


def test_a_tensor_that_is_far_off_is_known_by_a_scale_of_its_own(find):
    assert find(0.2, one=(SECOND // 2, 0.2)) == {"b": (SECOND // 2).tolist()}
