"""StringNormalizer on a system that lacks its locale."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from onnx_matrix import platforms, storage
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.bundle import repro
from onnx_matrix.execution.pool import setup_of
from support import ask, command, read_case, statuses, text_model, write_case

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is glibc's")
CELL = "ort@1.20.1"
# No system has it, so the tests do not depend on what is installed.
ABSENT = "en_ZZ.UTF-8"
WORDS = np.array(["ÉCOLE", "Straße", "ЯБЛОКО"], object)
LOWERED = np.array(["école", "straße", "яблоко"], object)


def lowering(locale, action="LOWER", is_case_sensitive=0):
    settings = f'case_change_action="{action}", is_case_sensitive={is_case_sensitive}, locale="{locale}"'
    return text_model(f"g (string[3] x) => (string[3] y) {{ y = StringNormalizer<{settings}>(x) }}")


# A node that is case sensitive asks for its locale only once it runs.
@pytest.mark.parametrize("is_case_sensitive", [0, 1])
def test_the_model_is_checked_and_the_locale_is_named(tmp_path, is_case_sensitive):
    write_case(tmp_path / "sound", lowering(ABSENT, "LOWER", is_case_sensitive), [WORDS], [LOWERED])
    write_case(tmp_path / "wrong", lowering(ABSENT, "UPPER", is_case_sensitive), [WORDS], [LOWERED])
    _, answer = ask("run", "sound", "wrong", "--on", CELL, cwd=tmp_path)
    assert statuses(answer) == {("sound", CELL): "pass", ("wrong", CELL): "mismatch"}
    assert answer["cells"][CELL]["ran"]["missing_locale"] == ABSENT
    assert ABSENT in answer["notes"][0]


def test_qualify_names_the_locale_on_the_screen(tmp_path):
    write_case(tmp_path / "case", lowering(ABSENT), [WORDS], [LOWERED])
    done = command("qualify", "case", "--from", CELL, "--to", "ort@1.32.0", cwd=tmp_path)
    assert done.returncode == 0
    assert ABSENT in done.stdout


def test_a_locale_with_its_own_case_rules_is_named_and_the_inputs_are_not_blamed(tmp_path):
    onnx.save(lowering("tr_ZZ.UTF-8"), tmp_path / "turkish.onnx")
    code, answer = ask("run", "turkish.onnx", "--on", CELL, cwd=tmp_path)
    (result,) = answer["results"]
    assert (code, result["status"], result["reason"]) == (3, "unavailable", "no-locale")
    assert "tr_ZZ.UTF-8" in result["detail"]


def test_the_repro_script_stands_in_by_itself(tmp_path):
    folder = write_case(tmp_path / "case", lowering(ABSENT), [WORDS], [LOWERED])
    cell = Cell("ort", "1.20.1")
    repro.write(read_case(folder), cell, folder, storage.cached_blobs())
    environment = platforms.prepare(*setup_of(cell), print)
    done = subprocess.run(
        [environment.interpreter, folder / repro.SCRIPT],
        env={"PYTHONPATH": environment.site},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert ABSENT in done.stdout
