"""Lists of releases, and a matrix file, for tests that must not ask an index."""

from onnx_matrix.matrix import Catalogue, reader
from onnx_matrix.packages.pypi import Release

_ORT = """
1.2.0 1.10.0 1.12.1 1.13.1 1.14.0 1.14.1 1.15.0 1.15.1 1.16.0 1.16.1 1.16.2 1.16.3 1.17.0 1.17.1 1.17.3
1.18.0 1.18.1 1.19.0 1.19.2 1.20.0 1.20.1 1.21.0 1.21.1 1.22.0 1.22.1 1.23.0 1.23.1 1.23.2 1.24.1 1.24.2
1.24.3 1.24.4 1.25.0 1.25.1 1.26.0 1.27.0 1.28.0 1.29.0 1.30.0 1.31.0 1.31.1 1.32.0
"""
ORT = _ORT.split()
ORT_GPU = ["1.18.1", "1.19.0", "1.19.2", "1.20.0", "1.20.1", "1.20.2", "1.21.0", "1.32.0"]
OTHERS = ["8.6.1", "10.8.0.43", "10.9.0.34"]


MATRIX = """\
# Prüfung
cases:
  - a.onnx
  - model: b.onnx
    tolerance: {logits: {atol: 1e-3}}
runtimes:
  - name: onnxruntime
    versions: [1.10, 1.20]
    platforms: [arm64]
    opt: [disable, all]
exclude: ["ort@1.10/opt=disable"]
expect:
  - {case: a, cells: [ort@1.20/opt=all], status: mismatch, why: größer}
"""


def _listing(cell, refresh):
    versions = OTHERS
    if cell.runtime == "ort":
        versions = ORT_GPU if cell.cuda else ORT
    return [Release(version) for version in versions]


CATALOGUE = Catalogue(_listing)


def read_matrix(folder, text):
    """Reads `text` as a matrix.yaml that lies beside the model files a.onnx and b.onnx."""
    for name in ("a.onnx", "b.onnx"):
        (folder / name).touch()
    (folder / "matrix.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return reader.read(folder / "matrix.yaml", CATALOGUE)
