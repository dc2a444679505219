"""A short list of releases, and a matrix of cell strings, to plan upgrades with."""

from onnx_matrix.cell import Build
from onnx_matrix.matrix import Catalogue, Matrix, syntax
from onnx_matrix.packages.pypi import Release

CPU, GPU = ("1.18.1", "1.19.0", "1.19.2", "1.20.1"), ("1.18.1", "1.19.0", "1.20.1", "1.20.2")
CATALOGUE = Catalogue(
    lambda cell, refresh: [Release(version, ()) for version in (GPU if cell.cuda else CPU)],
    {"mine": Build("mine", python="python")},
)


def matrix(*required, optional=()):
    return Matrix(
        cells=tuple(map(syntax.parse, (*optional, *required))), optional=tuple(map(syntax.parse, optional))
    )
