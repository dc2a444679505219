"""RNN, GRU and LSTM against the specification's equations, one sequence and one step at a time."""

import numpy as np
import pytest

from support.reference_nodes import assert_close, floats, run_node, sigmoid

STEPS, BATCH, FEATURES, SIZE = 4, 3, 2, 5
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DEFAULTS = {"RNN": [np.tanh], "GRU": [sigmoid, np.tanh], "LSTM": [sigmoid, np.tanh, np.tanh]}


def one_step(op, x, h, c, weights, functions, attributes):
    w, r, b, p = weights
    w, r = np.split(w, GATES[op]), np.split(r, GATES[op])
    wb, rb = b.reshape(2, GATES[op], SIZE)
    limit = attributes.get("clip", np.inf)

    def gate(function, number, more=0):
        return function(
            np.clip(w[number] @ x + r[number] @ h + wb[number] + rb[number] + more, -limit, limit)
        )

    if op == "RNN":
        return gate(functions[0], 0), c
    if op == "GRU":
        f, g = functions
        z, reset = gate(f, 0), gate(f, 1)
        recalled = r[2] @ (reset * h) + rb[2]
        if attributes.get("linear_before_reset"):
            recalled = reset * (r[2] @ h + rb[2])
        return (1 - z) * g(np.clip(w[2] @ x + recalled + wb[2], -limit, limit)) + z * h, c
    f, g, last = functions
    pi, po, pf = np.split(p, 3)
    i = gate(f, 0, pi * c)
    forget = 1 - i if attributes.get("input_forget") else gate(f, 2, pf * c)
    c = forget * c + i * gate(g, 3)
    return gate(f, 1, po * c) * last(c), c


def check(op, functions=None, lengths=(4, 4, 4), **attributes):
    """`functions` has the activations of each direction."""
    direction = attributes.get("direction", "forward")
    count = 2 if direction == "bidirectional" else 1
    rows = GATES[op] * SIZE
    x = floats(STEPS, BATCH, FEATURES)
    w, r, b = floats(count, rows, FEATURES) / 2, floats(count, rows, SIZE) / 3, floats(count, 2 * rows) / 2
    p = floats(count, 3 * SIZE) / 2
    first_h, first_c = floats(count, BATCH, SIZE), floats(count, BATCH, SIZE, seed=1)
    y, h, c = np.zeros((STEPS, count, BATCH, SIZE)), first_h.astype(float), first_c.astype(float)
    for way, row in np.ndindex(count, BATCH):
        times = range(lengths[row])
        own = functions[way] if functions else DEFAULTS[op]
        for time in times[::-1] if way or direction == "reverse" else times:
            weights = (w[way], r[way], b[way], p[way])
            h[way, row], c[way, row] = one_step(
                op, x[time, row], h[way, row], c[way, row], weights, own, attributes
            )
            y[time, way, row] = h[way, row]
    if attributes.get("layout"):
        x, first_h, first_c, h, c = [tensor.swapaxes(0, 1) for tensor in (x, first_h, first_c, h, c)]
        y = np.moveaxis(y, 2, 0)
    inputs, outputs = [x, w, r, b, np.int32(lengths), first_h], ["y", "h"]
    if op == "LSTM":
        inputs, outputs = [*inputs, first_c, p], [*outputs, "c"]
    got = run_node(op, inputs, outputs=outputs, hidden_size=SIZE, **attributes)
    for result, want in zip(got, (y, h, c), strict=False):
        assert_close(result, want)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"clip": 0.4},
        {"direction": "reverse", "lengths": (4, 1, 2)},
        {"direction": "bidirectional", "lengths": (3, 4, 2)},
        {"direction": "bidirectional", "layout": 1},
    ],
    ids=str,
)
def test_the_shared_attributes(op, settings):
    check(op, **settings)


def test_coupled_gates():
    check("LSTM", input_forget=1)


def test_linear_before_reset():
    check("GRU", linear_before_reset=1)


@pytest.mark.parametrize(
    ("name", "parameters", "function"),
    [
        ("Relu", [], lambda x: x * (x > 0)),
        ("Affine", [0.5, 0.25], lambda x: x / 2 + 0.25),
        ("LeakyRelu", [], lambda x: np.maximum(x, 0.01 * x)),
        ("ThresholdedRelu", [0.5], lambda x: x * (x >= 0.5)),
        ("ScaledTanh", [2.0, 0.5], lambda x: 2 * np.tanh(x / 2)),
        ("HardSigmoid", [], lambda x: np.clip(0.2 * x + 0.5, 0, 1)),
        ("Elu", [0.5], lambda x: np.where(x < 0, (np.exp(x) - 1) / 2, x)),
        ("Softsign", [], lambda x: x / (1 + abs(x))),
        ("Softplus", [], lambda x: np.log(1 + np.exp(x))),
    ],
)
def test_each_activation(name, parameters, function):
    given = dict(
        zip(("activation_alpha", "activation_beta"), ([value] for value in parameters), strict=False)
    )
    check("RNN", [[function]], activations=[name], **given)


def test_only_the_activations_that_have_an_alpha_or_a_beta_consume_one():
    forward = [sigmoid, lambda x: np.maximum(x, x / 2), np.tanh]
    backward = [lambda x: np.clip(x / 4 + 0.75, 0, 1), np.tanh, np.tanh]
    names = ["Sigmoid", "LeakyRelu", "Tanh", "HardSigmoid", "Tanh", "Tanh"]
    parameters = {"activation_alpha": [0.5, 0.25], "activation_beta": [0.75]}
    check("LSTM", [forward, backward], direction="bidirectional", activations=names, **parameters)


@pytest.mark.parametrize(
    "settings", [{"activations": ["Mish"]}, {"activations": ["ScaledTanh"]}, {"lengths": (4, 0, 4)}], ids=str
)
def test_what_is_unspecified_is_declined(settings):
    with pytest.raises(NotImplementedError):
        check("RNN", **settings)


def test_a_length_beyond_the_sequence_is_an_error():
    with pytest.raises(ValueError, match="sequence_lens"):
        run_node(
            "RNN", [floats(2, 1, 1), floats(1, 1, 1), floats(1, 1, 1), None, np.int32([3])], hidden_size=1
        )
