"""Check an ONNX model across runtime versions and platforms."""

__version__ = "0.1.0"
