import os
import sys

import numpy as np
import pytest

from onnx_matrix.host import host_arch
from support import ask, statuses, text_model, write_case

CELL = "ort@1.20.1"
ALLOW = "ALLOW_RELEASED_ONNX_OPSET_ONLY"


def test_a_variable_that_changes_a_result_is_recorded_and_does_not_outlive_its_shell(tmp_path):
    x = np.float32(list(os.urandom(4)))
    model = text_model("g (float[4] x) => (float[4] y) { y = Neg(x) }", domains=', "ai.onnx.ml" : 9')
    write_case(tmp_path / "new", model, [x], [-x])
    _, allowed = ask("run", "new", "--on", CELL, cwd=tmp_path, env={ALLOW: "0"})
    assert statuses(allowed) == {("new", CELL): "pass"}
    assert allowed["cells"][CELL]["ran"][f"env.{ALLOW}"] == "0"

    named = f"{CELL}/env.{ALLOW}=0"
    _, clean = ask("run", "new", "--on", CELL, "--on", named, cwd=tmp_path)
    assert statuses(clean) == {("new", CELL): "unsupported", ("new", named): "pass"}


@pytest.mark.skipif((sys.platform, host_arch()) != ("linux", "x86_64"), reason="needs x86_64 Linux")
def test_the_shells_choice_of_kernels_does_not_reach_an_older_emulated_cpu(tmp_path):
    x = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 5
    model = text_model("g (float[64,64] x) => (float[64,64] y) { y = MatMul(x, x) }")
    write_case(tmp_path / "product", model, [x], [x @ x])
    cell = f"{CELL}/cpu=Nehalem/via=qemu"
    code, answer = ask(
        "run", "product", "--on", cell, "--fresh", cwd=tmp_path, env={"OPENBLAS_CORETYPE": "Haswell"}
    )
    assert code == 0
    assert "env.OPENBLAS_CORETYPE" not in answer["cells"][cell]["ran"]
