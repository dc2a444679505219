"""Small models with a state."""

import numpy as np
import onnx
from onnx import numpy_helper

_DECODER = """
decoder (int64[batch, tokens] input_ids, int64[batch, total] attention_mask,
         int64[batch, tokens] position_ids, float[batch, 1, past, 8] past_key_values_0_key)
     => (float[batch, tokens, 50] logits, float[batch, 1, total, 8] present_0_key) {{
    words = Gather(embedding, input_ids)
    places = Gather(positions, position_ids)
    hidden = Add(words, places)
    query = Unsqueeze(hidden, one)
    keys = Concat<axis = 2>(past_key_values_0_key, query)
    {present}
    turned = Transpose<perm = [0, 1, 3, 2]>(keys)
    scores = MatMul(query, turned)
    kept = Cast<to = 1>(attention_mask)
    wide = Unsqueeze(kept, one_two)
    masked = Mul(scores, wide)
    weights = Softmax(masked)
    mixed = MatMul(weights, keys)
    flat = Squeeze(mixed, one)
    logits = MatMul(flat, head)
}}"""
_PRESENT = {
    None: "present_0_key = Identity(keys)",
    # Keeps only the last 6 entries.
    "truncates": "present_0_key = Slice(keys, minus_six, far, two)",
    # Halves the earlier entries once there are more than 6 in all.
    "rewrites": """
        length = Shape<start = 2, end = 3>(keys)
        is_long = Greater(length, six)
        factor = Where(is_long, half, unit)
        faded = Mul(past_key_values_0_key, factor)
        present_0_key = Concat<axis = 2>(faded, query)""",
}


def _model(text, weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    used = {name for node in model.graph.node for name in node.input}
    for name in sorted(used & weights.keys()):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(weights[name]), name))
    return model


def decoder(fault=None):
    """One layer of attention with a cache, which `fault` makes go wrong at its seventh entry."""
    random = np.random.default_rng(0)
    shapes = {"embedding": (50, 8), "positions": (600, 8), "head": (8, 50)}
    weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    numbers = {"one": [1], "two": [2], "one_two": [1, 2], "six": [6], "minus_six": [-6], "far": [9999]}
    weights |= {name: np.int64(values) for name, values in numbers.items()}
    weights |= {"half": np.float32(0.5), "unit": np.float32(1)}
    return _model(_DECODER.format(present=_PRESENT[fault]), weights)


def accumulator(decay=0.999):
    """A streaming model whose state fades by `decay` in each step."""
    text = """stream (float[1, 4] x, float[1, 4] state) => (float[1, 4] y, float[1, 4] stateN) {
        faded = Mul(state, decay)
        size = Abs(x)
        stateN = Add(faded, size)
        y = Neg(stateN)
    }"""
    return _model(text, {"decay": np.float32(decay)})


def chaotic(parabola="rest = Sub(unit, state) curve = Mul(state, rest)", late_error=0.0):
    """The logistic map, which doubles an error in a step or two. `late_error` comes in from step 51."""
    text = f"""map (float[64] state, float count) => (float[64] stateN, float next_count) {{
        {parabola}
        next_count = Add(count, unit)
        is_late = Greater(next_count, fifty)
        rate = Where(is_late, late_rate, early_rate)
        stateN = Mul(curve, rate)
    }}"""
    weights = {"unit": 1, "fifty": 50, "early_rate": 3.9, "late_rate": 3.9 - late_error}
    return _model(text, {name: np.float32(value) for name, value in weights.items()})
