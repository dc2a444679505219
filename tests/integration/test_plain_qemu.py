"""Real releases under real QEMU, with no container engine."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from onnx_matrix import platforms, runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Request
from onnx_matrix.host import host_arch
from onnx_matrix.platforms import emulators
from support import CASES, read_case, text_model, write_case
from support.native_code import case_that_runs

pytestmark = pytest.mark.skipif(
    (sys.platform, host_arch()) != ("linux", "x86_64"), reason="emulates from x86_64 Linux"
)
x86_qemu = pytest.mark.skipif(not emulators.obtainable("x86_64"), reason="needs qemu-x86_64, or apt-get")


def emulated(version, arch, **options):
    return Cell("ort", version, arch).with_options(via="qemu", **options)


def right(outcome, case):
    assert outcome.state == "ok", outcome
    return outcome.outputs == (case.data_sets[0].expected,)


def test_the_float16_bias_is_lost_from_1_15_on_arm64_cpus_with_float16(runner):
    case = read_case(CASES / "fp16-conv-bias")
    cells = {
        emulated("1.14.1", "arm64"): True,
        emulated("1.15.0", "arm64"): False,
        emulated("1.15.0", "arm64", cpu="cortex-a72"): True,
        emulated("1.32.0", "arm64"): True,  # an old QEMU cannot import this one
        Cell("ort", "1.15.0"): True,
    }
    outcomes = runner.run_many([Request(cell, case, fresh=True) for cell in cells])
    assert {cell: right(outcome, case) for cell, outcome in zip(cells, outcomes, strict=True)} == cells
    assert [outcome.emulated for outcome in outcomes] == [True, True, True, True, False]
    assert [outcome.ran["cpu"] for outcome in outcomes[1:3]] == ["neoverse-n1", "cortex-a72"]
    assert (outcomes[1].ran["machine"], outcomes[1].ran["via"]) == ("aarch64", "qemu")
    assert outcomes[1].ran["emulator"].startswith("QEMU ")


def test_bytecode_is_compiled_before_the_emulator_first_starts():
    cell = emulated("1.18.1", "arm64")
    site = Path(platforms.prepare(runtimes.requirements_of(cell), runtimes.target_of(cell), print).site)
    assert list(site.glob("numpy/core/__pycache__/numeric.*.pyc"))
    assert list(site.glob("onnxruntime/capi/__pycache__/onnxruntime_inference_collection.*.pyc"))
    assert not list(site.glob("numpy/core/tests/__pycache__"))


def test_a_misspelt_cpu_gets_the_nearest_spelling(runner):
    cell = emulated("1.15.0", "arm64", cpu="cortex-72")
    [outcome] = runner.run_many([Request(cell, read_case(CASES / "fp16-conv-bias"))])
    assert (outcome.state, outcome.reason) == ("unavailable", "no-such-cpu")
    assert "Did you mean 'cortex-a72'?" in outcome.detail


@x86_qemu
def test_the_x86_cpu_model_decides_whether_integer_products_saturate(runner, tmp_path):
    model = text_model("g (uint8[4,8] a, int8[8,4] b) => (int32[4,4] y) { y = MatMulInteger(a, b) }")
    inputs = [np.full((4, 8), 255, np.uint8), np.full((8, 4), 127, np.int8)]
    case = read_case(write_case(tmp_path / "full", model, inputs, [np.full((4, 4), 8 * 255 * 127, np.int32)]))
    cells = [emulated("1.32.0", "x86_64", cpu=cpu) for cpu in ("Nehalem", "Haswell")]
    outcomes = runner.run_many([Request(cell, case) for cell in cells])
    assert [right(outcome, case) for outcome in outcomes] == [True, False]


@x86_qemu
@pytest.mark.parametrize(
    ("statements", "ending"),
    [
        ("*(volatile int *)0 = 1;", ("crash", "signal")),
        ('__asm__("vzeroall");', ("unavailable", "emulator-failed")),
    ],
)
def test_a_crash_is_the_runtimes_unless_emulation_can_explain_it(runner, tmp_path, statements, ending):
    cell = emulated("1.32.0", "x86_64", cpu="Nehalem")
    [outcome] = runner.run_many([Request(cell, case_that_runs(statements, tmp_path))])
    assert (outcome.state, outcome.reason) == ending


@x86_qemu
def test_a_qemu_on_path_is_used_and_nothing_is_fetched(tmp_path, monkeypatch):
    real = emulators.emulator("x86_64", print)
    (tmp_path / "qemu-x86_64").symlink_to(real)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ONNX_MATRIX_CACHE", str(tmp_path / "cache"))
    assert emulators.emulator("x86_64", pytest.fail) == real.resolve()
