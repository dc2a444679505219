import contextlib
import os

import numpy as np

from onnx_matrix.worker import codec


def test_a_blob_that_another_worker_stores_and_reads_at_the_same_moment_is_accepted(tmp_path, monkeypatch):
    array = np.arange(3)
    rename = os.replace
    with contextlib.ExitStack() as readers:

        def rename_second(draft, path):
            (tmp_path / path).write_bytes(array.tobytes())
            readers.enter_context(open(path, "rb"))
            rename(draft, path)

        monkeypatch.setattr(os, "replace", rename_second)
        value = codec.write(array, str(tmp_path), set())
    assert os.listdir(tmp_path) == [value["blob"]]
    assert codec.read(value, str(tmp_path)).tolist() == [0, 1, 2]
