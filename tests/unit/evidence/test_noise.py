from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.evidence import noise
from onnx_matrix.tolerance import Tolerance
from support.witnesses import X, right, scripted_cells, shaky


def noise_of(case, evidence_runner):
    measured = noise.measure([(case, Tolerance())], evidence_runner)[0]
    return measured and measured[0]["y"]


@pytest.mark.parametrize(
    "script",
    [{"ort": right}, {"ort": shaky, "reference": shaky}, {"ort": "timeout", "reference": "timeout"}],
    ids=["steady", "shaky", "slow"],
)
def test_noise_is_measured_once_unless_fresh(case, script):
    runners = [scripted_cells(fresh, **script) for fresh in (False, False, True)]
    assert len({noise_of(case, evidence_runner) for evidence_runner in runners * 2}) == 1
    assert [evidence_runner.runner.asked for evidence_runner in runners[1:]] == [[], runners[0].runner.asked]


@pytest.mark.parametrize("quantised", [False, True])
def test_only_a_quantised_outputs_noise_is_shared_by_its_data_sets(case, quantised):
    whole = replace(case.data_sets[0], inputs={"x": arrays.store(np.round(X), storage.cached_blobs())})
    model = replace(case.model, outputs=(replace(case.model.outputs[0], quantised=quantised),))
    case = replace(case, model=model, data_sets=(*case.data_sets, whole))
    moved, unmoved = noise.measure([(case, Tolerance())], scripted_cells(ort=shaky))[0]
    assert moved["y"] > 1e-3 and unmoved["y"] == (moved["y"] if quantised else 0)


def test_the_reference_measures_what_ort_cannot_run(case):
    assert noise_of(case, scripted_cells(ort="unsupported")) is None
    assert 1e-7 < noise_of(case, scripted_cells(ort="unsupported", reference=right)) < 2e-6


def test_a_draw_that_makes_a_nan_measures_nothing(case):
    def brittle(x):
        return x if np.array_equal(x, X) else np.where(x > 0, x + 100, np.nan)

    assert noise_of(case, scripted_cells(ort=brittle)) == 0
