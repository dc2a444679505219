"""Laying out a small graph from top to bottom, for the page to draw as SVG."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from onnx_matrix.reports.document import Graph, Node
from onnx_matrix.reports.text import shorten

HEIGHT = 44
_ROW, _GAP, _MARGIN = 78, 20, 8
_LETTER, _NOTE_LETTER = 8.4, 6.7


@dataclass
class Box:
    """With no node, a lane that is kept free for an edge that passes through this row."""

    node: Node | None
    above: list["Box"]
    row: int
    label: str = ""
    note: str = ""
    width: float = 4
    x: float = 0
    """Of its middle."""

    @property
    def y(self) -> int:
        return _MARGIN + self.row * _ROW


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: list[Box]
    edges: list[str]
    """SVG paths."""


def lay_out(graph: Graph) -> Drawing:
    boxes: list[Box] = []
    routes: list[list[Box]] = []
    for node, row in zip(graph.nodes, _rows(graph.nodes), strict=True):
        label, note = shorten(node.label, 28), shorten(node.note, 56)
        box = Box(node, [], row, label, note, max(len(label) * _LETTER, len(note) * _NOTE_LETTER, 48) + 24)
        for source in node.sources:
            route = [boxes[source]]
            while route[-1].row < row - 1:
                route.append(Box(None, [route[-1]], route[-1].row + 1))
            box.above.append(route[-1])
            routes.append([*route, box])
        boxes.append(box)
    everything = [*boxes, *(lane for route in routes for lane in route[1:-1])]
    rows = [[box for box in everything if box.row == row] for row in range(max(b.row for b in boxes) + 1)]
    width = max(map(_width, rows)) + 2 * _MARGIN
    for members in rows:
        members.sort(key=lambda box: fmean(above.x for above in box.above) if box.above else width)
        left = (width - _width(members)) / 2
        for box in members:
            box.x, left = left + box.width / 2, left + box.width + _GAP
    return Drawing(round(width), rows[-1][0].y + HEIGHT + _MARGIN, boxes, list(map(_path, routes)))


def _rows(nodes: tuple[Node, ...]) -> list[int]:
    rows: list[int] = []
    for node in nodes:
        rows.append(max((rows[source] + 1 for source in node.sources), default=0))
    # An input or a constant sits just above its first user, which keeps its edge short.
    for number, node in enumerate(nodes):
        if not node.sources:
            consumers = (row for user, row in zip(nodes, rows, strict=True) if number in user.sources)
            rows[number] = min(consumers, default=1) - 1
    return rows


def _width(boxes: list[Box]) -> float:
    return sum(box.width + _GAP for box in boxes) - _GAP


def _path(route: list[Box]) -> str:
    """Edges arrive side by side, in the order of the boxes that they come from."""
    target = route[-1]
    arrivals = sorted(box.x for box in target.above)
    offset = (arrivals.index(route[-2].x) + 1) / (len(arrivals) + 1) - 0.5
    steps = [f"M{route[0].x:.0f} {route[0].y + HEIGHT}"]
    for upper, lower in pairwise(route):
        x = lower.x + offset * lower.width * (lower is target)
        middle = (upper.y + HEIGHT + lower.y) // 2
        steps.append(f"C{upper.x:.0f} {middle} {x:.0f} {middle - 8} {x:.0f} {lower.y - 6}")
        steps.append(f"V{lower.y - 1 if lower is target else lower.y + HEIGHT}")
    return "".join(steps)
