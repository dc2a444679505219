"""Where a reduction starts in a quantised model: at the region that was shown to be wrong."""

from onnx_matrix.graph.index import NodeIndex
from onnx_matrix.judging import Verdict


def node_sets(graph: NodeIndex, verdict: Verdict) -> list[frozenset[int]]:
    """Return the nodes of the first wrong region, and then those with their neighbours.

    A fusion may need the node that rounds the region's input, and those that read its result.
    """
    if not verdict.wrong_regions:
        return []
    region = verdict.wrong_regions[0]
    nodes = graph.ancestors([region.tensor], stop=region.inputs)
    before = {graph.producer[name] for name in region.inputs}
    after = {number for number, names in enumerate(graph.reads) if region.tensor in names}
    return [nodes, nodes | before | after]
