import pytest

from onnx_matrix.hunts.screen import Screened, damage

CRASH = Screened("crash", "signal", "Died of SIGSEGV.", "SIGSEGV")
MODELS = range(10, 20)


@pytest.mark.parametrize("culprit", MODELS[:-1])
def test_a_crash_that_needs_an_earlier_model_is_put_down_to_it(culprit):
    number, result = damage.blame(MODELS, CRASH, lambda models: culprit in models and 19 in models)
    assert (number, result.state, result.signal) == (culprit, "crash", "SIGSEGV")
    assert f"Model 19 crashes only in a process that has run model {culprit}." in result.detail


def test_a_model_that_crashes_alone_costs_one_more_run_at_most():
    asked = []

    def crashes(models):
        asked.append(models)
        return True

    assert damage.blame(MODELS, CRASH, crashes) == damage.blame(MODELS[-1:], CRASH, crashes) == (19, CRASH)
    assert asked == [range(19, 20)]


def test_a_crash_that_does_not_recur_is_still_a_suspect():
    number, result = damage.blame(MODELS, CRASH, lambda models: False)
    assert (number, result.is_suspect) == (19, True)
    assert "did not recur" in result.detail
