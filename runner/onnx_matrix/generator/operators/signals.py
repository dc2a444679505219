"""The Fourier transform, its windows, and the operators on text."""

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import Entry
from onnx_matrix.generator.tensor import Tensor, require

_EXPRESSIONS = ("a", "a.*", "[ab]*", "(?i)a", ".", "", r"\w \w", "a|ab")


def _dft(graph: Builder, operator: str, x: Tensor) -> None:
    if x.shape[-1] > 2:
        x = graph.node("Unsqueeze", x, axes=[-1])
    axis = graph.integer(1, x.rank - 2)
    length = graph.maybe(graph.integer(1, x.shape[axis] + 3), 0.4)
    inverse = graph.option(0, 1)
    onesided = graph.option(0, 1) if x.shape[-1] == 1 and not inverse else None
    given_axis = graph.choice([axis, axis - x.rank])
    graph.node(operator, x, dft_length=length, axis=given_axis, inverse=inverse, onesided=onesided)


def _window(graph: Builder, operator: str, x: Tensor) -> None:
    require(3 <= x.array.item() <= 33)
    graph.node(operator, x, periodic=graph.option(0, 1))


def _string_split(graph: Builder, operator: str, x: Tensor) -> None:
    require(all(x.array.flat), "nothing says how many parts an empty text has")
    graph.nodes(operator, 2, x, delimiter=graph.option(",", " ", "a", ",,"), maxsplit=graph.option(1, 2))


def _regex_full_match(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, pattern=graph.choice(_EXPRESSIONS))


_WINDOW = Entry(_window, ("int32", "int64"), (0,), (3, 33))
ENTRIES = {
    "BlackmanWindow": _WINDOW,
    "DFT": Entry(_dft, ("float32",), (3, 4), takes_empty=False),
    "HammingWindow": _WINDOW,
    "HannWindow": _WINDOW,
    "RegexFullMatch": Entry(_regex_full_match, ("string",)),
    "StringSplit": Entry(_string_split, ("string",), (1, 2), takes_empty=False),
}
