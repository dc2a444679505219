"""Choosing the automatic golden, and measuring noise, with cells that do as they are told."""

from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.errors import StoredFileError
from onnx_matrix.evidence import goldens, noise, recorded
from onnx_matrix.matrix import GoldenChoice
from onnx_matrix.tolerance import Tolerance
from support import read_case, text_model, write_case
from support.verdicts import normal, role, scripted_bench

X = normal(50)
right, wrong, third = (lambda x: x), (lambda x: x + 1), (lambda x: x + 2)


def shaky(x):
    """As right as can be told: its last bits decide its first."""
    return x + np.sin(x * np.float32(1e7)) / 100


@pytest.fixture
def case(tmp_path, empty_cache):
    model = text_model("g (float[50] x) => (float[50] y) { y = Identity(x) }")
    return read_case(write_case(tmp_path / "case", model, [X]))


def golden_of(case, evidence_runner):
    return goldens.run_goldens([(case, GoldenChoice())], evidence_runner)[0]


@pytest.mark.parametrize(
    ("script", "origin", "winner"),
    [
        ({"ort": right}, "checked", "reference"),
        ({"ort": "unsupported"}, "single", "reference"),
        ({"ort": "crash"}, "single", "reference"),
        ({"reference": "unsupported"}, "single", "ort"),
        ({"reference": "error"}, "single", "ort"),
        ({"reference": "timeout"}, "single", "ort"),
        ({}, "disputed", "reference"),
        ({"older": wrong}, "settled", "ort"),
        ({"older": right}, "disputed", "reference"),
        ({"older": right, "elsewhere": right}, "settled", "reference"),
        ({"elsewhere": wrong}, "disputed", "reference"),
        ({"tvm": right}, "settled", "reference"),
        ({"openvino": wrong, "tvm": "unsupported"}, "settled", "ort"),
        ({"openvino": wrong, "tvm": right}, "disputed", "reference"),
        ({"older": third, "elsewhere": third, "tvm": third}, "disputed", "reference"),
    ],
)
def test_who_is_believed(case, script, origin, winner):
    golden = golden_of(case, scripted_bench(**{"reference": right, "ort": wrong} | script))
    assert (golden.origin, role(golden.witness.cell)) == (origin, winner)
    disputed = origin == "disputed"
    assert (golden.rival is not None, golden.itself) == (disputed, None if disputed else golden.witness.cell)
    assert ("alone" in golden.description) == (origin == "single")


def test_a_runtime_on_the_same_cpu_cannot_vouch_for_integer_products(case):
    case = replace(case, model=replace(case.model, ops=("MatMulInteger",)))
    assert golden_of(case, scripted_bench(reference=right, ort=wrong, openvino=wrong)).origin == "disputed"
    assert golden_of(case, scripted_bench(reference=right, ort=wrong, openvino=right)).origin == "settled"


@pytest.mark.parametrize(
    ("reference", "ort", "generated", "origin"),
    [
        ("error", "error", False, "bad-inputs"),
        ("unsupported", "error", True, "bad-inputs"),
        ("error", "unsupported", True, "bad-inputs"),
        ("error", "unsupported", False, "missing"),
        ("unsupported", "crash", False, "missing"),
        ("unavailable", "unavailable", False, "missing"),
    ],
)
def test_when_neither_runs(case, reference, ort, generated, origin):
    golden = golden_of(replace(case, generated=generated), scripted_bench(reference=reference, ort=ort))
    assert (golden.origin, golden.witness) == (origin, None)


def test_a_slow_reference_is_waited_for_once_unless_fresh(case):
    benches = [scripted_bench(fresh, reference="timeout", ort=right) for fresh in (False, False, True)]
    assert all("too slow" in golden_of(case, evidence_runner).description for evidence_runner in benches)
    assert ["reference" in evidence_runner.runner.asked for evidence_runner in benches] == [True, False, True]


def test_a_difference_within_the_noise_asks_no_third_witness(case):
    evidence_runner = scripted_bench(reference=lambda x: shaky(x) + np.float32(0.001), ort=shaky)
    golden = golden_of(case, evidence_runner)
    assert golden.origin == "disputed" and "rounding noise" in golden.description
    assert set(evidence_runner.runner.asked) == {"reference", "ort"}


def test_an_unstable_kernel_does_not_excuse_itself(case):
    golden = golden_of(case, scripted_bench(reference=right, ort=shaky, tvm=right))
    assert (golden.origin, role(golden.witness.cell)) == ("settled", "reference")


@pytest.mark.parametrize(
    ("act", "warning"),
    [(lambda x: x * np.nan, "all NaN"), (np.ones_like, "1.0 everywhere"), (lambda x: x[:0], "empty")],
)
def test_a_golden_that_says_little(case, act, warning):
    assert warning in golden_of(case, scripted_bench(reference=act, ort=act)).warnings[0]
    assert not golden_of(case, scripted_bench(reference=right, ort=right)).warnings


def noise_of(case, evidence_runner):
    found = noise.measure([(case, Tolerance())], evidence_runner)[0]
    return found and found[0]["y"]


@pytest.mark.parametrize(
    "script",
    [{"ort": right}, {"ort": shaky, "reference": shaky}, {"ort": "timeout", "reference": "timeout"}],
    ids=["steady", "shaky", "slow"],
)
def test_noise_is_measured_once_unless_fresh(case, script):
    benches = [scripted_bench(fresh, **script) for fresh in (False, False, True)]
    assert len({noise_of(case, evidence_runner) for evidence_runner in benches * 2}) == 1
    assert [evidence_runner.runner.asked for evidence_runner in benches[1:]] == [[], benches[0].runner.asked]


@pytest.mark.parametrize("quantised", [False, True])
def test_only_a_quantised_outputs_noise_is_shared_by_its_data_sets(case, quantised):
    whole = replace(case.data_sets[0], inputs={"x": arrays.store(np.round(X), storage.cached_blobs())})
    model = replace(case.model, outputs=(replace(case.model.outputs[0], quantised=quantised),))
    case = replace(case, model=model, data_sets=(*case.data_sets, whole))
    moved, unmoved = noise.measure([(case, Tolerance())], scripted_bench(ort=shaky))[0]
    assert moved["y"] > 1e-3 and unmoved["y"] == (moved["y"] if quantised else 0)


def test_the_reference_measures_what_ort_cannot_run(case):
    assert noise_of(case, scripted_bench(ort="unsupported")) is None
    assert 1e-7 < noise_of(case, scripted_bench(ort="unsupported", reference=right)) < 2e-6


def test_a_draw_that_makes_a_nan_measures_nothing(case):
    def brittle(x):
        return x if np.array_equal(x, X) else np.where(x > 0, x + 100, np.nan)

    assert noise_of(case, scripted_bench(ort=brittle)) == 0


def test_a_recorded_golden_keeps_its_dispute_and_needs_no_cache(case, tmp_path, monkeypatch):
    golden = golden_of(case, scripted_bench(reference=right, ort=wrong))
    named = replace(case, name="../a/b")
    assert recorded.write(tmp_path / "golden", named, golden).parent == tmp_path / "golden"
    monkeypatch.setenv("ONNX_MATRIX_CACHE", str(tmp_path / "another"))
    again = recorded.read(tmp_path / "golden", named)
    assert (again.origin, again.witness, again.rival) == ("recorded", golden.witness, golden.rival)
    assert np.array_equal(arrays.load(again.rival.outputs[0]["y"], storage.cached_blobs()), X + 1)


@pytest.mark.parametrize("damage", ["tensor changed", "tensor lost", "record cut", "outputs lost"])
def test_a_damaged_record_is_refused(case, tmp_path, damage):
    golden = golden_of(case, scripted_bench(reference=right, ort=right))
    if damage == "outputs lost":
        golden = replace(golden, witness=replace(golden.witness, outputs=()))
    folder = recorded.write(tmp_path / "golden", case, golden)
    for file in folder.glob("golden.json" if damage == "record cut" else "tensors/*"):
        file.unlink() if damage == "tensor lost" else file.write_bytes(file.read_bytes()[:-4])
    with pytest.raises(StoredFileError):
        recorded.read(folder, case)
