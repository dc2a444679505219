"""What ONNX Runtime would ignore in silence is refused: a wrong name, or a provider with nothing to do."""

import contextlib
import shutil
from dataclasses import replace

import pytest

from onnx_matrix import platforms
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Request, program
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.execution.pool import setup_of
from support import CASES, read_case
from support.runtime_checks import assert_exact, run


@pytest.fixture(scope="module")
def case():
    return read_case(CASES / "pad-avgpool")


@pytest.mark.parametrize(
    ("version", "names", "advice"),
    [
        ("1.20.1", "Pad_Fusoin", "Did you mean 'Pad_Fusion'?"),
        ("1.20.1", "Pad_Fusion+constantfolding", "Did you mean 'ConstantFolding'?"),
        ("1.20.1", "PadFusion", "Did you mean 'Pad_Fusion'?"),
        ("1.20.1", "GraphTransformer", "has no optimizer"),
        ("1.20.1", "MemcpyTransformer", "always runs"),
        ("1.15.0", "Pad_Fusoin", "Did you mean 'Pad_Fusion'?"),
    ],
)
def test_a_name_that_would_switch_nothing_off_is_refused(runner, case, version, names, advice):
    outcome = run(runner, Cell("ort", version).with_options(disable=names), case)
    assert (outcome.state, outcome.reason) == ("unavailable", "no-such-option")
    assert advice in outcome.detail


@pytest.mark.parametrize("version", ["1.15.0", "1.20.1", "1.32.0"])
def test_every_name_that_is_listed_or_is_another_releases_is_taken(runner, case, version):
    cell = Cell("ort", version)
    (listing,) = runner.run_many([Request(cell, case, kind="optimizers")])
    names = {*listing.answer["logged"], *listing.answer["others"], "SwiGluFusion", "ShapeInputMerge"}
    assert_exact(run(runner, cell.with_options(disable="+".join(sorted(names))), case), case)


def test_an_optimizer_that_runs_on_under_a_new_name_is_recorded(runner, case):
    cell = Cell("ort", "1.20.1").with_options(disable="GeluFusion+GeluFusionL1")
    assert run(runner, cell, case).ran["not_disabled"] == "GeluFusionL2"
    assert "not_disabled" not in run(runner, cell.at("1.15.0"), case).ran


def on_a_stand_in(provider, version, case, folder, monkeypatch, **options):
    """Run a cuda cell on the CPU's wheel, with one of its providers in the place of CUDA's."""
    code = shutil.copytree(program.folder(), folder / "worker")
    with (code / "matrix_worker/adapters/ort_cuda.py").open("a") as file:
        file.write(f"\n_CUDA = {provider!r}\n")
    monkeypatch.setattr(program, "folder", lambda: code)
    cell = Cell("ort", version).with_options(**options)
    with contextlib.closing(WorkerConnection(platforms.prepare(*setup_of(cell), print), 1 << 30)) as worker:
        worker.greet()
        return worker.run(Request(replace(cell, cuda=True), case), 60)


@pytest.mark.parametrize("opt", ["all", "offline"])
@pytest.mark.parametrize("version", ["1.18.1", "1.32.0"])
def test_a_provider_that_took_no_node_is_not_a_pass(case, tmp_path, monkeypatch, version, opt):
    outcome = on_a_stand_in("AzureExecutionProvider", version, case, tmp_path, monkeypatch, opt=opt)
    assert (outcome.state, outcome.reason, outcome.outputs) == ("unavailable", "fell-back", ())
    assert "took no node of this model. It ran on CPUExecutionProvider." in outcome.detail


@pytest.mark.parametrize("version", ["1.15.0", "1.18.1", "1.32.0"])
def test_a_provider_that_did_the_work_passes(case, tmp_path, monkeypatch, version):
    assert_exact(on_a_stand_in("CPUExecutionProvider", version, case, tmp_path, monkeypatch), case)
