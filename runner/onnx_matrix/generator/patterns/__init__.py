"""Graphs that optimizers look for, and near misses of them."""

from collections.abc import Callable

from onnx_matrix.generator.builder import Builder

# Each adds its nodes to an empty graph.
PATTERNS: dict[str, Callable[[Builder], object]] = {}
