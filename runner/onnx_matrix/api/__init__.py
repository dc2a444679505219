"""The jobs, as the command line and other programs call them. `onnx_matrix` exports the public ones."""
