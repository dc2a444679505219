"""A seeded generator of small valid models, with their right outputs. Importing it imports onnx."""

from onnx_matrix.generator.growth import generate
from onnx_matrix.generator.parts import single_nodes
from onnx_matrix.generator.probes import probes, support_from
from onnx_matrix.generator.sample import Sample, Support, write_case

__all__ = ["Sample", "Support", "generate", "probes", "single_nodes", "support_from", "write_case"]
