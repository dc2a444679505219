"""Laying out a small graph from top to bottom, for the page to draw as SVG."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from onnx_matrix.record import Record
from onnx_matrix.reports.document import Graph, Node
from onnx_matrix.reports.text import shorten

HEIGHT = 44
_ROW_HEIGHT = 78
_GAP = 20
_MARGIN = 8
_LETTER_WIDTH = 8.4
_NOTE_LETTER_WIDTH = 6.7


@dataclass
class Box:
    """A node in its place. With no node, a lane kept free for an edge that passes through this row."""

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
        return _MARGIN + self.row * _ROW_HEIGHT


class Drawing(Record):
    width: int
    height: int
    boxes: list[Box]
    edges: list[str]
    """SVG paths."""


def lay_out(graph: Graph) -> Drawing:
    boxes: list[Box] = []
    routes: list[list[Box]] = []
    for node, row in zip(graph.nodes, _rows(graph.nodes), strict=True):
        box = _box(node, row)
        for source in node.sources:
            route = [boxes[source]]
            while route[-1].row < row - 1:
                route.append(Box(None, [route[-1]], route[-1].row + 1))
            box.above.append(route[-1])
            routes.append([*route, box])
        boxes.append(box)
    lanes = [lane for route in routes for lane in route[1:-1]]
    width = _place([*boxes, *lanes])
    height = max(box.y for box in boxes) + HEIGHT + _MARGIN
    return Drawing(round(width), height, boxes, list(map(_path, routes)))


def _box(node: Node, row: int) -> Box:
    label = shorten(node.label, 28)
    note = shorten(node.note, 56)
    width = max(len(label) * _LETTER_WIDTH, len(note) * _NOTE_LETTER_WIDTH, 48) + 24
    return Box(node, [], row, label, note, width)


def _place(boxes: list[Box]) -> float:
    """Centre each row, with each box under those that feed it, and return the width of the drawing."""
    rows: dict[int, list[Box]] = {}
    for box in sorted(boxes, key=lambda box: box.row):
        rows.setdefault(box.row, []).append(box)
    width = max(map(_width, rows.values())) + 2 * _MARGIN
    for members in rows.values():
        members.sort(key=lambda box: fmean(above.x for above in box.above) if box.above else width)
        left = (width - _width(members)) / 2
        for box in members:
            box.x = left + box.width / 2
            left += box.width + _GAP
    return width


def _rows(nodes: tuple[Node, ...]) -> list[int]:
    """Give each node's row, which is below those of its sources."""
    rows: list[int] = []
    for node in nodes:
        rows.append(max((rows[source] + 1 for source in node.sources), default=0))
    # An input or a constant sits just above its first consumer, which keeps its edge short.
    for number, node in enumerate(nodes):
        if not node.sources:
            below = (row for other, row in zip(nodes, rows, strict=True) if number in other.sources)
            rows[number] = min(below, default=1) - 1
    return rows


def _width(boxes: list[Box]) -> float:
    return sum(box.width + _GAP for box in boxes) - _GAP


def _path(route: list[Box]) -> str:
    """Return an edge's SVG path. Edges arrive side by side, in the order of their sources."""
    target = route[-1]
    arrivals = sorted(box.x for box in target.above)
    offset = (arrivals.index(route[-2].x) + 1) / (len(arrivals) + 1) - 0.5
    steps = [f"M{route[0].x:.0f} {route[0].y + HEIGHT}"]
    for upper, lower in pairwise(route):
        x = lower.x + offset * lower.width if lower is target else lower.x
        middle = (upper.y + HEIGHT + lower.y) // 2
        steps.append(f"C{upper.x:.0f} {middle} {x:.0f} {middle - 8} {x:.0f} {lower.y - 6}")
        steps.append(f"V{lower.y - 1 if lower is target else lower.y + HEIGHT}")
    return "".join(steps)
