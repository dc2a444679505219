"""RNN, GRU and LSTM. The evaluator's own ignore several attributes, such as an LSTM's `activations`."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from .activations import Activation, named
from .operands import require_shape, wide

# For each pass over the sequence, whether it goes backwards.
_PASSES = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


class _Cell(NamedTuple):
    """What one direction applies at every step."""

    recurrence: Any
    """R, transposed."""
    bias: Any
    """Rb."""
    activations: Sequence[Activation]
    bound: Activation
    """Clips the input of a gate."""
    direction: int


class _Options(NamedTuple):
    """The attributes that the three operators share."""

    activations: Sequence[str] | None
    alphas: Sequence[float]
    betas: Sequence[float]
    clip: float
    direction: str
    hidden_size: int | None
    layout: int


# From a cell, Xt*(W^T) + Wb and the states, to the next states. The hidden state is the first.
_Step = Callable[..., Sequence[Any]]


def rnn(
    x: Any,
    w: Any,
    r: Any,
    b: Any = None,
    lengths: Any = None,
    initial_h: Any = None,
    *,
    activations: Sequence[str] | None = None,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float = np.inf,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> Any:
    def step(cell: _Cell, fed: Any, hidden: Any) -> Sequence[Any]:
        (f,) = cell.activations
        return [f(cell.bound(fed + hidden @ cell.recurrence + cell.bias))]

    if activations and len(activations) == 2 and direction != "bidirectional":
        activations = activations[:1]  # the specification's own default has two
    options = _Options(activations, activation_alpha, activation_beta, clip, direction, hidden_size, layout)
    return _Layer(step, 1, ["Tanh"], options).run(x, w, r, b, lengths, [initial_h])


def gru(
    x: Any,
    w: Any,
    r: Any,
    b: Any = None,
    lengths: Any = None,
    initial_h: Any = None,
    *,
    activations: Sequence[str] | None = None,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float = np.inf,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> Any:
    def step(cell: _Cell, fed: Any, hidden: Any) -> Sequence[Any]:
        f, g = cell.activations
        split = 2 * hidden.shape[1]
        gates = fed[:, :split] + hidden @ cell.recurrence[:, :split] + cell.bias[:split]
        update, reset = np.split(f(cell.bound(gates)), 2, axis=1)
        if linear_before_reset:
            recalled = reset * (hidden @ cell.recurrence[:, split:] + cell.bias[split:])
        else:
            recalled = (reset * hidden) @ cell.recurrence[:, split:] + cell.bias[split:]
        candidate = g(cell.bound(fed[:, split:] + recalled))
        return [(1 - update) * candidate + update * hidden]

    options = _Options(activations, activation_alpha, activation_beta, clip, direction, hidden_size, layout)
    return _Layer(step, 3, ["Sigmoid", "Tanh"], options).run(x, w, r, b, lengths, [initial_h])


def lstm(
    x: Any,
    w: Any,
    r: Any,
    b: Any = None,
    lengths: Any = None,
    initial_h: Any = None,
    initial_c: Any = None,
    peepholes: Any = None,
    *,
    activations: Sequence[str] | None = None,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float = np.inf,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
) -> Any:
    require_shape("P", peepholes, (len(r), 3 * r.shape[-1]))

    def step(cell: _Cell, fed: Any, hidden: Any, memory: Any) -> Sequence[Any]:
        f, g, h = cell.activations

        def gate(total: Any, number: int, seen: Any) -> Any:
            if peepholes is not None:
                total = total + wide(peepholes[cell.direction].reshape(3, -1)[number]) * seen
            return f(cell.bound(total))

        totals = np.split(fed + hidden @ cell.recurrence + cell.bias, 4, axis=1)
        input_gate = gate(totals[0], 0, memory)
        forget_gate = 1 - input_gate if input_forget else gate(totals[2], 2, memory)
        memory = forget_gate * memory + input_gate * g(cell.bound(totals[3]))
        # `clip` bounds the gates and the candidate. As in ONNX Runtime, it leaves h's input alone.
        return [gate(totals[1], 1, memory) * h(memory), memory]

    options = _Options(activations, activation_alpha, activation_beta, clip, direction, hidden_size, layout)
    return _Layer(step, 4, ["Sigmoid", "Tanh", "Tanh"], options).run(
        x, w, r, b, lengths, [initial_h, initial_c]
    )


class _Layer:
    """Runs a step over a batch of sequences, in each direction."""

    def __init__(self, step: _Step, gates: int, default_activations: list[str], options: _Options) -> None:
        self._step = step
        self._gates = gates
        self._options = options
        self._passes = _PASSES[options.direction]
        names = options.activations or default_activations * len(self._passes)
        if len(names) != len(default_activations) * len(self._passes):
            raise ValueError(f"There are {len(names)} activations for the direction {options.direction}.")
        alphas = iter(options.alphas)
        betas = iter(options.betas)
        functions = [named(name, alphas, betas) for name in names]
        self._activations = (functions[: len(default_activations)], functions[len(default_activations) :])

    def run(self, x: Any, w: Any, r: Any, b: Any, lengths: Any, initial: Sequence[Any]) -> tuple[Any, ...]:
        """Return Y and the last value of each state."""
        x = self._swap_for_layout(x)
        steps, batch, features = x.shape
        directions = len(self._passes)
        size = self._options.hidden_size or r.shape[-1]
        require_shape("W", w, (directions, self._gates * size, features))
        require_shape("R", r, (directions, self._gates * size, size))
        require_shape("B", b, (directions, 2 * self._gates * size))
        biases = np.zeros((directions, 2 * self._gates * size)) if b is None else wide(b)
        states = [self._initial_state(state, (directions, batch, size)) for state in initial]
        lengths = _checked_lengths(lengths, steps, states)
        y = np.zeros((steps, directions, batch, size))
        for direction in range(directions):
            input_bias, recurrent_bias = np.split(biases[direction], 2)
            cell = _Cell(
                wide(r[direction]).T, recurrent_bias, self._activations[direction], self._bound, direction
            )
            fed = wide(x).reshape(steps * batch, features) @ wide(w[direction]).T + input_bias
            own_states = [state[direction] for state in states]
            self._scan(cell, fed.reshape(steps, batch, len(input_bias)), lengths, own_states, y[:, direction])
        if self._options.layout:
            y = y.transpose(2, 0, 1, 3)
        return tuple(result.astype(x.dtype) for result in (y, *map(self._swap_for_layout, states)))

    def _scan(self, cell: _Cell, fed: Any, lengths: Any, states: Sequence[Any], y: Any) -> None:
        """Fill in one direction's `y`, and advance its `states` in place. Padding stays zero."""
        times = range(len(fed))
        for time in reversed(times) if self._passes[cell.direction] else times:
            running = time < lengths
            for state, following in zip(states, self._step(cell, fed[time], *states)):
                state[running] = following[running]
            y[time, running] = states[0][running]

    def _initial_state(self, given: Any, shape: tuple[int, ...]) -> Any:
        if given is None:
            return np.zeros(shape)
        state = wide(self._swap_for_layout(given))
        require_shape("The initial state", state, shape)
        return state

    def _swap_for_layout(self, tensor: Any) -> Any:
        return tensor.swapaxes(0, 1) if self._options.layout else tensor

    def _bound(self, total: Any) -> Any:
        return np.clip(total, -self._options.clip, self._options.clip)


def _checked_lengths(lengths: Any, steps: int, states: Sequence[Any]) -> Any:
    """Return the length of each sequence in the batch."""
    batch = states[0].shape[1]
    require_shape("sequence_lens", lengths, (batch,))
    if lengths is None:
        lengths = np.full(batch, steps)
    if ((lengths < 0) | (lengths > steps)).any():
        raise ValueError(f"sequence_lens must lie between 0 and {steps}.")
    if any(state[:, lengths == 0].any() for state in states):
        raise NotImplementedError("an initial state for an empty sequence, whose last state is unspecified")
    return lengths


OPERATORS = {"GRU": gru, "LSTM": lstm, "RNN": rnn}
