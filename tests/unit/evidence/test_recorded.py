from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.cases import DataSet, Generation
from onnx_matrix.cell import Build, Cell
from onnx_matrix.errors import StoredFileError
from onnx_matrix.evidence import goldens, recorded
from onnx_matrix.matrix import GoldenChoice
from support import read_case, text_model, write_case
from support.witnesses import X, golden_of, right, scripted_cells, settled, wrong

MODEL = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
PAIR = np.float32([1, 2])


def test_names_that_differ_only_in_letter_case_keep_their_own_goldens(tmp_path, empty_cache):
    root, cases = tmp_path / "golden", []
    for number, name in enumerate(("net", "Net")):
        folder = write_case(tmp_path / str(number), MODEL, [PAIR], [PAIR * number])
        cases.append(replace(read_case(folder), name=name))
    for case in (*cases, *cases):
        recorded.write(root, case, goldens.own_golden(case))
    assert len({path.name.lower() for path in root.iterdir()}) == len(list(root.iterdir())) == 2
    for case in cases:
        assert recorded.read(root, case).witness.outputs == (case.data_sets[0].expected,)


def test_a_recorded_golden_keeps_its_dispute_and_needs_no_cache(case, tmp_path, monkeypatch):
    golden = golden_of(case, scripted_cells(reference=right, ort=wrong))
    named = replace(case, name="../a/b")
    assert recorded.write(tmp_path / "golden", named, golden).parent == tmp_path / "golden"
    monkeypatch.setenv("ONNX_MATRIX_CACHE", str(tmp_path / "another"))
    again = recorded.read(tmp_path / "golden", named)
    assert (again.origin, again.witness, again.rival) == ("recorded", golden.witness, golden.rival)
    assert np.array_equal(arrays.load(again.rival.outputs[0]["y"], storage.cached_blobs()), X + 1)


@pytest.mark.parametrize("damage", ["tensor changed", "tensor lost", "record cut", "outputs lost"])
def test_a_damaged_record_is_refused(case, tmp_path, damage):
    golden = golden_of(case, scripted_cells(reference=right, ort=right))
    if damage == "outputs lost":
        golden = replace(golden, witness=replace(golden.witness, outputs=()))
    folder = recorded.write(tmp_path / "golden", case, golden)
    for file in folder.glob("golden.json" if damage == "record cut" else "tensors/*"):
        if damage == "tensor lost":
            file.unlink()
        else:
            file.write_bytes(file.read_bytes()[:-4])
    with pytest.raises(StoredFileError):
        recorded.read(folder, case)


@pytest.fixture
def holding(tmp_path, empty_cache, monkeypatch):
    """Record a golden on the seed 5 and an added sample. Give the model, that case and the choice."""
    folder = write_case(tmp_path / "case", MODEL, [PAIR])
    draft = read_case(folder / "model.onnx", generation=Generation(seed=5))
    added = DataSet("added", {"x": arrays.store(PAIR, storage.cached_blobs())})
    case = replace(draft, data_sets=(*draft.data_sets, added), notes=("One was added.",))
    golden = golden_of(case, scripted_cells(reference=right, ort=right))
    recorded.write(tmp_path / "golden", case, golden, draft)
    monkeypatch.setenv("ONNX_MATRIX_CACHE", str(tmp_path / "another"))
    return folder / "model.onnx", case, GoldenChoice("recorded", path=str(tmp_path / "golden"))


@pytest.mark.parametrize("generation", [None, Generation(seed=5)])
def test_a_case_runs_on_the_generated_inputs_that_its_golden_holds(holding, tmp_path, generation):
    model, case, choice = holding
    cells = scripted_cells()
    again = settled(read_case(model, generation=generation), cells, choice, generation)
    assert (again.data_sets, again.notes, cells.runner.asked) == (case.data_sets, case.notes, [])
    assert np.array_equal(arrays.load(again.data_sets[-1].inputs["x"], storage.cached_blobs()), PAIR)
    assert recorded.read(tmp_path / "golden", again).origin == "recorded"


def test_held_inputs_do_not_stand_in_for_others_that_were_asked_for(holding, tmp_path):
    model, _, choice = holding
    other = Generation(seed=6)
    case = settled(read_case(model, generation=other), scripted_cells(), choice, other)
    with pytest.raises(StoredFileError, match="inputs are not those"):
        recorded.read(tmp_path / "golden", case)


@pytest.mark.parametrize("holds_inputs", [True, False])
@pytest.mark.parametrize("generation", [None, Generation(seed=0)])
def test_a_golden_of_one_sample_keeps_the_case_to_that_one(tmp_path, empty_cache, holds_inputs, generation):
    model = write_case(tmp_path / "case", MODEL, [PAIR]) / "model.onnx"
    one = read_case(model, generation=Generation(samples=1))
    golden = golden_of(one, scripted_cells(reference=right, ort=right))
    recorded.write(tmp_path / "golden", replace(one, generated=holds_inputs), golden)
    draft = read_case(model, generation=generation)
    case = settled(
        draft, scripted_cells(), GoldenChoice("recorded", path=str(tmp_path / "golden")), generation
    )
    assert (len(draft.data_sets), case.data_sets) == (2, one.data_sets)
    assert recorded.read(tmp_path / "golden", case).origin == "recorded"


def test_a_golden_does_not_hold_the_users_own_inputs(case, tmp_path):
    golden = golden_of(case, scripted_cells(reference=wrong, ort=wrong))
    folder = recorded.write(tmp_path / "golden", case, golden)
    assert [file.name for file in folder.glob("tensors/*")] == [golden.witness.outputs[0]["y"].blob]


OWN_BUILD = Build("mine", python="/opt/mine/bin/python")


@pytest.mark.parametrize(
    ("cell", "is_kept"),
    [
        (Cell("ort", "1.20.1", "arm64", options=(("opt", "disable"),)), True),
        (Cell("ort", "mine", build=OWN_BUILD), True),
        (Cell("ort", "mine", build=Build("mine", python="golden/python")), False),
        (Cell("ort", "1.20.1", build=Build("1.20.1", wheel="golden/other.whl")), False),
        (Cell("ort", "1.20.1", options=(("env.LD_PRELOAD", "other.so"),)), False),
        (Cell("ort", "1.20.1", options=(("python", "golden/python"),)), False),
        (Cell("ort", "1.20.1 other-package"), False),
    ],
)
def test_a_record_names_no_code_to_run(case, tmp_path, cell, is_kept):
    golden = golden_of(case, scripted_cells(reference=right, ort=right))
    side = replace(golden.witness, cell=cell)
    folder = recorded.write(tmp_path / "golden", case, replace(golden, witness=side, rival=side))
    cells = [side.cell for side in recorded.read(folder, case, [OWN_BUILD]).sides]
    assert cells == ([cell, cell] if is_kept else [None, None])
