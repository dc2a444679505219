from onnx_matrix.execution import program


def test_damaged_worker_code_is_written_again(empty_cache):
    folder = program.folder()
    codec = folder / "matrix_worker/codec.py"
    whole = codec.read_bytes()
    codec.write_bytes(bytes(len(whole)))
    (folder / "__main__.py").unlink()
    assert program.folder() == folder
    assert codec.read_bytes() == whole
    assert (folder / "__main__.py").exists()
