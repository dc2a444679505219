"""Noise comes from moving a model's data, and never its structure."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_matrix import arrays, storage
from onnx_matrix.cases import models
from onnx_matrix.evidence.perturbation import perturb
from support import read_case, text_model, write_case
from support.verdicts import f32, normal

pytestmark = pytest.mark.usefixtures("empty_cache")
X = normal(400)


def moved(folder, body, x=X, w=X, seed=0, **saving):
    """The input `x` and the weight `w` as one draw has them."""
    kind = {"float32": "float", "float64": "double"}.get(x.dtype.name, x.dtype.name)
    model = text_model(f"g ({kind}[n] x) => ({kind}[n] y) {{ {body} }}")
    model.graph.initializer.append(numpy_helper.from_array(w, "w"))
    write_case(folder, model, [x])
    onnx.save(model, folder / "model.onnx", **saving)
    case = read_case(folder)
    draw = perturb(case, models.parse(Path(case.model.path)), seed)
    weight = numpy_helper.to_array(onnx.load(draw.model.path).graph.initializer[0])
    return arrays.load(draw.data_sets[0].inputs["x"], storage.cached_blobs()), weight


def steps(after, before):
    return after.view(f"i{after.itemsize}").astype(np.int64) - before.view(f"i{after.itemsize}")


@pytest.mark.parametrize(
    ("dtype", "reach"), [(np.float64, 16), (np.float32, 16), (np.float16, 2), (ml_dtypes.bfloat16, 2)]
)
def test_inputs_and_weights_move_by_a_few_ulp_each_way(tmp_path, dtype, reach):
    values = X.astype(dtype)
    for after in moved(tmp_path, "y = Mul(x, w)", values, values):
        assert (steps(after, values).min(), steps(after, values).max()) == (-reach, reach)


def test_draws_differ_and_repeat(tmp_path):
    one, again, two = (moved(tmp_path / str(n), "y = Mul(x, w)", seed=n // 2)[0] for n in range(3))
    assert np.array_equal(one, again) and (one != two).mean() > 0.9


def test_exact_values_and_scalars_stay_and_ties_hold(tmp_path):
    exact = f32(0, 1, 2.5, -1e9, np.inf, np.nan, np.finfo(np.float32).max)
    x, w = moved(tmp_path, "y = Mul(x, w)", np.concatenate([X, -X, exact]), f32(0.3))
    assert np.array_equal(x[800:], exact, equal_nan=True) and w == f32(0.3)
    assert np.array_equal(x[:400], -x[400:800]) and not np.array_equal(x[:400], X)


@pytest.mark.parametrize(
    "body",
    [
        "y = Pow(x, w)",
        "c = Concat<axis=0>(w, w) s = Identity(c) y = Resize(x, , s)",
        "r = Round(w) y = Mul(x, r)",
        "i = Cast<to=7>(w) y = Gather(x, i)",
    ],
)
def test_what_decides_or_shapes_stays(tmp_path, body):
    x, w = moved(tmp_path, body)
    assert np.array_equal(w, X) and not np.array_equal(x, X)


def test_a_tensor_that_is_cast_down_moves_by_the_narrow_types_steps(tmp_path):
    _, w = moved(tmp_path, "h = Cast<to=10>(w) f = Cast<to=1>(h) y = Mul(x, f)")
    assert np.abs(steps(w.astype(np.float16), X.astype(np.float16))).max() == 2


@pytest.mark.parametrize(("count", "reach"), [(400, 16), (100_000, 0)])
def test_of_external_data_only_small_tensors_are_read(tmp_path, count, reach):
    before = normal(count)
    _, w = moved(tmp_path, "y = Mul(x, w)", w=before, save_as_external_data=True, location="weights")
    assert np.abs(steps(w, before)).max() == reach
