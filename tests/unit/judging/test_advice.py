import numpy as np
import pytest

from onnx_matrix.cases import Port
from onnx_matrix.tolerance import Rule
from support.verdicts import Sets, f32, normal, port, status, verdict

pytestmark = pytest.mark.usefixtures("empty_cache")
ONES = f32(1, 1)
NEARLY = f32(1, 1 + 2**-8)


@pytest.mark.parametrize("noise", [None, 0, 1e-6])
@pytest.mark.parametrize("got", [NEARLY, ONES * 5])
def test_a_mismatch_is_offered_no_tolerance(got, noise):
    result = verdict(got, ONES, noise=noise, ports=port())
    assert result.status == "mismatch" and "atol" not in result.detail


def test_a_miss_of_the_users_own_limit_is_offered_no_wider_one():
    assert "atol" not in verdict(NEARLY, ONES, noise=1, atol=1e-3, ports=port()).detail


def test_slight_rounding_is_offered_an_atol_that_meets_every_data_set():
    got, want = Sets([NEARLY, f32(1000, 1000.0625)]), Sets([ONES, ONES * 1000])
    assert verdict(got, want, noise=0.01, ports=port()).detail.endswith("To accept it, set atol=0.063.")
    assert status(got, want, atol=0.063) == "pass"


def test_the_atol_meets_both_sides_of_a_dispute():
    result = verdict(f32(1.001), f32(1), rival=f32(1.00395), noise=1, ports=port())
    assert result.reason == "within-noise" and result.detail.endswith("atol=0.003.")


def test_the_atol_does_not_loosen_another_output():
    ports = [*port(), Port("z", dtype="float32")]
    want = {"y": ONES, "z": normal(8) / 1e4}
    result = verdict(want | {"y": NEARLY}, want, noise=0.01, ports=ports)
    assert result.detail.endswith("To accept it, set atol=0.004 for 'y'.")


def test_one_level_of_a_pixel_is_offered_by_name():
    got, want = np.uint8([200, 201]), np.uint8([200, 200])
    assert verdict(got, want, noise=0.01, ports=port("uint8")).detail.endswith("atol=1 for 'y'.")
    assert status(got, want, outputs={"y": Rule(atol=1)}) == "pass"


@pytest.mark.parametrize(
    ("got", "want", "ports"),
    [
        (f32(1, 1.5), ONES, port()),
        (NEARLY, ONES, port(quantised=True)),
        (np.arange(1000).clip(1), np.arange(1000), port("int64")),
    ],
    ids=["large", "quantised", "indices"],
)
def test_noise_that_could_hide_a_fault_is_offered_no_tolerance(got, want, ports):
    result = verdict(got, want, noise=1, ports=ports)
    assert result.reason == "within-noise" and "atol" not in result.detail
    assert result.detail.endswith("A fault could hide in this noise.")
