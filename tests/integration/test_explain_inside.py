"""`explain` follows a real fault into If, Loop, Scan and local functions."""

import numpy as np
import onnx
import pytest

from support import ask, command, statuses, text_model, write_case

BAD = "ort@1.20.1"
X = np.random.default_rng(0).uniform(0.5, 1.5, (1, 2, 4, 4)).astype(np.float32)
IMAGE = "float[1,2,4,4]"
PADS = "pads = Constant<value = int64[8] {0,0,1,1,0,0,1,1}>()"
LOCAL = '<domain: "local", opset_import: ["": 17, "local": 1]>'


def pooling(source, result, kernel="kernel_shape = [3,3]"):
    """Nodes 2 and 3 are fused wrongly, which shows unless the image's border is zero."""
    return f"""{PADS}  early = Sin({source})  padded = Pad(early, pads)
        pooled = AveragePool<{kernel}>(padded)  {result} = Tanh(pooled)"""


def explained(folder, graph, inputs, cell=BAD):
    case = write_case(folder / "case", text_model(graph, domains=', "local": 1'), inputs)
    code, answer = ask("explain", case, "--on", cell, "--steps", "reduce", cwd=folder)
    assert (code, answer["reproduces"], answer["reduced"]["minimal"]) == (1, True, True)
    return answer


def places(node):
    return [(each["op"], each["position"], each["part"], each["iteration"]) for each in node["inside"]]


def test_a_nested_branch_that_reads_outer_values(tmp_path):
    graph = f"""g ({IMAGE} x, bool flag) => ({IMAGE} y) {{
        outer = Abs(x)  other = Not(flag)
        y = If(flag) <then_branch = a () => ({IMAGE} t) {{ t = Neg(x) }},
            else_branch = b () => ({IMAGE} e) {{
                near = Exp(outer)
                e = If(other) <then_branch = c () => ({IMAGE} u) {{ {pooling("near", "u")} }},
                               else_branch = d () => ({IMAGE} v) {{ {pooling("outer", "v")} }}> }}> }}"""
    answer = explained(tmp_path, graph, [X, False])
    pad, pool = answer["reduced"]["nodes"]
    assert (pad["op"], pad["position"], pool["op"], pool["position"]) == ("Pad", 2, "AveragePool", 3)
    assert places(pad) == [("If", 2, "else_branch", None), ("If", 1, "then_branch", None)]
    bundle = tmp_path / answer["bundle"]
    assert not any(node.doc_string for node in onnx.load(bundle / "model.onnx").graph.node)
    replay = ask("run", bundle, "--on", BAD, "--on", "ort@1.21.0", cwd=tmp_path)[1]
    assert list(statuses(replay).values()) == ["mismatch", "pass"]


def test_a_late_iteration_of_a_loop_with_no_trip_count(tmp_path):
    graph = f"""g ({IMAGE} x, float start) => ({IMAGE} y) <bool yes = {{1}}, float one = {{1}}> {{
        last, y = Loop("", yes, start, x) <body = b (int64 i, bool go, float level, {IMAGE} sum)
            => (bool more, float next, {IMAGE} total) {{
                gain = Relu(level)  scaled = Mul(x, gain)  {pooling("scaled", "step")}
                total = Add(sum, step)  next = Add(level, one)  more = Less(level, one) }}> }}"""
    reduced = explained(tmp_path, graph, [X, np.float32(-4)])["reduced"]
    assert reduced["ops"] == ["Pad", "AveragePool"]
    assert places(reduced["nodes"][0]) == [("Loop", 0, "body", 5)]


@pytest.mark.parametrize(("direction", "iteration"), [(0, 4), (1, 1)])
def test_the_one_slice_of_a_scan_that_shows_it(tmp_path, direction, iteration):
    graph = f"""g ({IMAGE} x, float[1,6,2,4,4] frames) => (float[6,1,2,4,4] y) {{
        last, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [{direction}],
            body = b ({IMAGE} state, {IMAGE} frame) => ({IMAGE} next, {IMAGE} out) {{
                {pooling("frame", "out")}  next = Add(state, frame) }}>(x, frames) }}"""
    frames = np.zeros((1, 6, 2, 4, 4), np.float32)
    frames[:, 4] = X
    reduced = explained(tmp_path, graph, [X, frames])["reduced"]
    assert reduced["ops"] == ["Pad", "AveragePool"]
    assert places(reduced["nodes"][0]) == [("Scan", 0, "body", iteration)]


def test_nested_functions_with_attributes_are_named_on_the_screen(tmp_path):
    graph = f"""g ({IMAGE} x) => ({IMAGE} y) {{ early = Abs(x)  y = local.Block<size = [3,3]>(early) }}
        {LOCAL} Block <size> (a) => (b) {{ early = Neg(a)  b = local.Pool<kernel: ints = @size>(early) }}
        {LOCAL} Pool <kernel> (a) => (b) {{ {pooling("a", "b", "kernel_shape: ints = @kernel")} }}"""
    case = write_case(tmp_path / "case", text_model(graph, domains=', "local": 1'), [X])
    said = " ".join(command("explain", case, "--on", BAD, "--steps", "reduce", cwd=tmp_path).stdout.split())
    assert "2 of 9," in said and "Its repro.py was run" in said
    assert (
        "In the call (node 1) of function Pool, in the call (node 1) of function Block: "
        "Pad (node 2), AveragePool (node 3)." in said
    )


def test_an_error_in_the_branch_that_is_not_taken(tmp_path):
    graph = """g (double[4] x, bool flag) => (double[4] y) {
        y = If(flag) <then_branch = a () => (double[4] t) { t = Neg(x) },
            else_branch = b () => (double[4] e) <double low = {1}, double high = {6}> {
                size = Abs(x)  positive = Relu(size)  clipped = Clip(positive, low, high)
                e = Neg(clipped) }> }"""
    answer = explained(tmp_path, graph, [np.float64([1, -2, 3, 9]), True], "ort@1.32.0")
    assert (answer["status"], answer["reduced"]["ops"]) == ("error", ["Relu", "Clip"])
    assert places(answer["reduced"]["nodes"][0]) == [("If", 0, "else_branch", None)]


def test_two_model_files_part_at_a_node_of_a_function_in_a_branch(tmp_path):
    graph = f"""g (float[4] x, bool flag) => (float[4] y) {{
        y = If(flag) <then_branch = a () => (float[4] t) {{ size = Abs(x)  t = local.Block(size) }},
                      else_branch = b () => (float[4] e) {{ e = Neg(x) }}> }}
        {LOCAL} Block (a) => (b) {{
            minus = Neg(a)  leaked = LeakyRelu<alpha = SLOPE>(minus)  b = Exp(leaked) }}"""
    original, copy = (text_model(graph.replace("SLOPE", s), domains=', "local": 1') for s in ("0.1", "0.5"))
    onnx.save(original, tmp_path / "original.onnx")
    case = write_case(tmp_path / "case", copy, [np.float32([1, -2, 3, 4]), True])
    code, answer = ask("explain", case, "--golden", "original.onnx", cwd=tmp_path)
    assert (code, answer["reduced"]["ops"], answer["reproduces"]) == (1, ["LeakyRelu"], True)
    for node in (*answer["reduced"]["nodes"], *answer["reduced"]["golden_nodes"]):
        assert places(node) == [("If", 0, "then_branch", None), ("Block", 1, "function", None)]
