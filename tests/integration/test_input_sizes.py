"""Sizes of generated inputs, found by inference and by trial runs on real runtimes."""

import numpy as np
import pytest
from onnx import numpy_helper

import onnx_matrix
from onnx_matrix import Options
from support import command, text_model

ON = "ort@1.21.0"
# A Reshape to its own shape, by a route that shape inference cannot follow.
HIDE = "s = Shape({0}) t = Abs(s) u = Reshape({0}, t) {1} = Abs(u)"
SOUND = """g (float[batch, 4, frames] x) => (float[] y) {
    c = Conv<strides = [2], pads = [1, 1]>(x, k)  HIDDEN  y = Add(h, table) }"""
PATCHES = """g (float[batch, 3, height, width] x) => (float[] y) {
    c = Conv<strides = [2, 2]>(x, k)  to = Constant<value_ints = [0, 4, -1]>()  r = Reshape(c, to)
    pads = Constant<value_ints = [0, 0, 1, 0, 0, 0]>()  p = Pad(r, pads)  HIDDEN  y = Add(h, table) }"""
CLASSIFIER = """g (float[batch, 1, height, width] x) => (float[] y) {
    c = Conv(x, k)  f = Flatten(c)  HIDDEN  y = Gemm(h, table) }"""
ONE_IMAGE = """g (float[batch, 3, 4, 4] x) => (float[] y) {
    c = Relu(x)  HIDDEN  to = Constant<value_ints = [1, 48]>()  y = Reshape(h, to) }"""
SKIP = """g (float[batch, 1, height, width] x) => (float[] y) {
    down = Constant<value_floats = [1.0, 1.0, 0.125, 0.125]>()  c = Resize(x, , down)
    up = Constant<value_floats = [1.0, 1.0, 8.0, 8.0]>()  HIDDEN  r = Resize(h, , up)
    y = Concat<axis = 1>(x, r) }"""
STATE = """g (float[?, ?] x, float[2, ?, 4] state, bool flag) => (float[] y) {
    m = ReduceMean<axes = [1]>(x)
    y = If(flag) <then_branch = a () => (float[] p) { p = Add(state, m) },
                  else_branch = b () => (float[] q) { q = Sub(state, m) }> }"""
RATES = """g (float[batch, length] x, int64 rate) => (float[] y) {
    high = Constant<value_int = 16000>()  is_high = Equal(rate, high)
    y = If(is_high) <then_branch = a () => (float[] p) { p = Add(x, wide) },
                     else_branch = b () => (float[] q) { q = Add(x, narrow) }> }"""
MIRROR = """g (float[batch, length] x) => (float[] y) {
    pads = Constant<value_ints = [0, 200, 0, 200]>()  y = Pad<mode = "reflect">(x, pads) }"""
TAIL = """g (float[batch, length] x) => (float[] y) {
    from = Constant<value_ints = [100]>()  to = Constant<value_ints = [9999]>()
    axis = Constant<value_ints = [1]>()  y = Slice(x, from, to, axis) }"""


def run(folder, graph, weights=None, **options):
    model = text_model(graph)
    for name, shape in (weights or {}).items():
        array = np.random.default_rng(0).standard_normal(shape, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return onnx_matrix.run(folder / "model.onnx", ON, Options(results=folder / "results", **options))


def shapes(finished, sample=0):
    inputs = finished.plan.subjects[0].case.data_sets[sample].inputs
    return {name: value.shape for name, value in inputs.items()}


@pytest.mark.parametrize("is_hidden", [False, True], ids=["inferred", "tried"])
@pytest.mark.parametrize(
    ("graph", "last", "weights", "wanted"),
    [
        (SOUND, "c", {"k": (4, 4, 3), "table": (4, 150)}, (2, 4, 300)),
        (SOUND, "c", {"k": (4, 4, 3), "table": (4, 3)}, (2, 4, 6)),
        (PATCHES, "p", {"k": (4, 3, 2, 2), "table": (4, 197)}, (2, 3, 28, 28)),
        (CLASSIFIER, "f", {"k": (2, 1, 5, 5), "table": (2 * 26 * 26, 3)}, (2, 1, 30, 30)),
        (ONE_IMAGE, "c", {}, (1, 3, 4, 4)),
    ],
    ids=["positions", "few-positions", "class-token", "flattened", "one-image"],
)
def test_sizes_that_the_graph_demands_are_found(tmp_path, graph, last, weights, wanted, is_hidden):
    step = HIDE.format(last, "h") if is_hidden else f"h = Identity({last})"
    finished = run(tmp_path, graph.replace("HIDDEN", step), weights)
    assert (finished.exit_code, shapes(finished)["x"]) == (0, wanted)
    assert f"Chose x {list(wanted)}" in finished.plan.subjects[0].case.notes[0]


def test_a_skip_connection_gets_sizes_that_divide_and_leave_more_than_one_element(tmp_path):
    finished = run(tmp_path, SKIP.replace("HIDDEN", HIDE.format("c", "h")))
    assert finished.exit_code == 0
    assert all(size % 8 == 0 and size > 8 for size in shapes(finished)["x"][2:])


@pytest.mark.parametrize(("shape", "batch"), [({}, 2), ({"x": (3, 7)}, 3)])
def test_unnamed_axes_that_meet_inside_an_if_get_one_size(tmp_path, shape, batch):
    finished = run(tmp_path, STATE, shape=shape)
    assert finished.exit_code == 0
    assert shapes(finished) == {"x": shape.get("x", (2, 13)), "state": (2, batch, 4), "flag": ()}


def test_each_branch_gets_the_length_that_it_needs(tmp_path):
    finished = run(tmp_path, RATES, {"wide": (512,), "narrow": (256,)})
    assert (finished.exit_code, finished.plan.subjects[0].case.not_reached) == (0, ())
    assert (shapes(finished, 0)["x"], shapes(finished, -1)["x"]) == ((2, 256), (2, 512))


def test_an_input_gets_longer_than_its_reflected_padding(tmp_path):
    finished = run(tmp_path, MIRROR)
    assert (finished.exit_code, shapes(finished)["x"]) == (0, (2, 512))


def test_a_longer_sample_follows_one_that_leaves_the_output_empty(tmp_path):
    finished = run(tmp_path, TAIL)
    assert finished.exit_code == 0
    assert (shapes(finished), shapes(finished, -1)) == ({"x": (2, 13)}, {"x": (2, 512)})


def test_a_golden_holds_the_sizes_that_were_found(tmp_path):
    weights = {"k": (4, 4, 3), "table": (4, 150)}
    graph = SOUND.replace("HIDDEN", "h = Identity(c)")
    first = run(tmp_path, graph, weights)
    assert command("golden", "model.onnx", "--into", "golden", cwd=tmp_path).returncode == 0
    again = run(tmp_path, graph, weights, golden=tmp_path / "golden")
    assert (again.exit_code, again.evidence["model"].golden.origin) == (0, "recorded")
    assert again.plan.subjects[0].case.data_sets == first.plan.subjects[0].case.data_sets
    assert again.plan.subjects[0].case.notes[0].startswith("Chose x [2, 4, 300]")
