import marshal
import py_compile
import sys

import pytest

from onnx_matrix.worker.wine import import_pack


@pytest.mark.skipif(sys.platform == "win32", reason="the pack is made on Linux")
def test_only_bytecode_that_python_would_take_is_packed(tmp_path):
    files = {}
    for name in ("same", "edited", "removed"):
        source = tmp_path / f"{name}.py"
        source.write_text("x = 1")
        cached = py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
        files[name] = [f"Z:{path}".replace("/", "\\") for path in (source, cached)]
    (tmp_path / "edited.py").write_text("x = 22")
    (tmp_path / "removed.py").unlink()
    import_pack.save_listing(str(tmp_path / "list"), files)
    assert import_pack.write_pack(str(tmp_path / "list"), str(tmp_path / "pack"))
    assert list(marshal.loads((tmp_path / "pack").read_bytes())) == ["same"]
