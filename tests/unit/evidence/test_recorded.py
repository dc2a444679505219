from dataclasses import replace

import numpy as np

from onnx_matrix.evidence import goldens, recorded
from support import read_case, text_model, write_case

MODEL = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
X = np.float32([1, 2])


def test_names_that_differ_only_in_letter_case_keep_their_own_goldens(tmp_path, empty_cache):
    root, cases = tmp_path / "golden", []
    for number, name in enumerate(("net", "Net")):
        folder = write_case(tmp_path / str(number), MODEL, [X], [X * number])
        cases.append(replace(read_case(folder), name=name))
    for case in (*cases, *cases):
        recorded.write(root, case, goldens.own_golden(case))
    assert len({path.name.lower() for path in root.iterdir()}) == len(list(root.iterdir())) == 2
    for case in cases:
        assert recorded.read(root, case).witness.outputs == (case.data_sets[0].expected,)
