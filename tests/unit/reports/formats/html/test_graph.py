from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.reports.document import Graph, Node
from onnx_matrix.reports.formats.html import graph


@given(st.lists(st.lists(st.integers(0, 100), max_size=3), min_size=1, max_size=12))
def test_no_two_nodes_of_a_drawn_graph_overlap(choices):
    nodes = [
        Node("Op" * (number + 1), sources=tuple({choice % number for choice in chosen if number}))
        for number, chosen in enumerate(choices)
    ]
    drawing = graph.lay_out(Graph(tuple(nodes)))
    assert len(drawing.edges) == sum(len(node.sources) for node in nodes)
    for number, box in enumerate(drawing.boxes):
        assert box.width / 2 <= box.x <= drawing.width - box.width / 2
        assert 0 <= box.y <= drawing.height - graph.HEIGHT
        assert all(drawing.boxes[source].y < box.y for source in box.node.sources)
        beside = [other for other in drawing.boxes[:number] if other.y == box.y]
        assert all(abs(other.x - box.x) > (other.width + box.width) / 2 for other in beside)
