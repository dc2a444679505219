"""From matrix.yaml and cell strings to cells. The lists of releases are passed in."""

from onnx_matrix.matrix.catalogue import Catalogue
from onnx_matrix.matrix.model import CaseEntry, Expectation, GoldenChoice, Matrix

__all__ = ["CaseEntry", "Catalogue", "Expectation", "GoldenChoice", "Matrix"]
