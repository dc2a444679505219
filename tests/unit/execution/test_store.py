import pytest

from onnx_matrix.execution import Outcome, Request, store


@pytest.mark.parametrize(
    ("outcome", "is_stored"),
    [
        (Outcome("ok"), True),
        (Outcome("error", reason="runtime-error"), True),
        (Outcome("crash", reason="signal", signal="SIGSEGV"), True),
        (Outcome("crash", reason="signal", signal="SIGTERM"), False),
        (Outcome("crash", reason="out-of-memory"), False),
        (Outcome("timeout", reason="timeout"), False),
        (Outcome("unavailable", reason="disk-full"), False),
    ],
)
def test_only_what_would_happen_again_is_stored(tmp_path, outcome, is_stored):
    path = tmp_path / "outcome.json"
    store.save(path, Request(cell=None, case=None), outcome)
    assert path.exists() == is_stored
