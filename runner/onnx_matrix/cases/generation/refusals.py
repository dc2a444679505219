"""What a runtime's refusal says about sizes. It only guides a search: a trial run has the last word."""

import itertools
import re

from onnx_matrix.cases.generation.clashes import Clash, Pair, node_in_words, reshape_pairs
from onnx_matrix.graph.flow import Flow

# ONNX Runtime names the failing node, after each If or Loop that holds it.
_NODE = re.compile(r"while running (\w+) node\. Name:'(.*?)' Status Message:")
_RESHAPE = re.compile(r"Input shape:\{([\d,]*)\}, requested shape:\{([-\d,]*)\}")
_BROADCAST = re.compile(r"(\d+) by (\d+)")
# A mirror image cannot be longer than its original. Older releases did not check that.
_SHORT_FOR_REFLECTION = "Pad reflect:"
# Not part of a name, nor the line of a source file, nor the number of an axis.
_NUMBER = re.compile(r"(?<![\w.'/-])(?<!\.h:)(?<!\.cc:)(?<![Aa]xis )\d+(?![\w'/])")
_MAX_NUMBERS = 4


def clash_in(message: str, flow: Flow) -> Clash:
    """Return the node and the sizes that an error names. It ranks above any clash that inference finds."""
    position = len(flow.nodes)
    words = ""
    for match in _NODE.finditer(message):
        position = len(flow.nodes) + _position_of(match[1], match[2], flow)
        words = node_in_words(match[1], match[2])
    cause = _NODE.split(message)[-1]
    if reshape := _RESHAPE.search(cause):
        pairs = reshape_pairs(_numbers(reshape[1]), _numbers(reshape[2]))
        return Clash(position, words, tuple(pairs), is_directed=True)
    if _SHORT_FOR_REFLECTION in cause:
        return Clash(position, words, is_certain=True)
    broadcasts = "broadcast" in cause.lower()
    if sizes := _BROADCAST.search(cause):
        return Clash(position, words, ((int(sizes[1]), int(sizes[2])),), broadcasts=broadcasts)
    return Clash(position, words, _likely_pairs(cause), broadcasts=broadcasts)


def _position_of(op: str, name: str, flow: Flow) -> int:
    for position, node in enumerate(flow.nodes):
        if (node.op_type, node.name) == (op, name):
            return position
    return 0


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"-?\d+", text))


def _likely_pairs(cause: str) -> tuple[Pair, ...]:
    """Pair the last few sizes in a message, those nearest to each other first."""
    sizes = [int(number) for number in _NUMBER.findall(cause) if int(number) > 1]
    last = list(dict.fromkeys(reversed(sizes)))[:_MAX_NUMBERS]
    return tuple(sorted(itertools.combinations(sorted(last), 2), key=lambda pair: pair[1] / pair[0]))
