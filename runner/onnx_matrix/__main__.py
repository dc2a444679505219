from onnx_matrix.cli import main

main()
