import pytest

from onnx_matrix.cli.expansions import repeat_inputs_flag


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--inputs s/0.npz s/1.npz s/m.onnx --fresh", "--inputs s/0.npz --inputs s/1.npz s/m.onnx --fresh"),
        ("--inputs s/README.md s/0.npz s/2.csv", "--inputs s/0.npz --inputs s/2.csv"),
        ("--inputs s/0.npz s/matrix.yaml", "--inputs s/0.npz s/matrix.yaml"),
        ("--inputs s/0.npz s/misspelt.onnx", "--inputs s/0.npz s/misspelt.onnx"),
        ("--inputs s/0.npz s", "--inputs s/0.npz s"),
        ("s/m.onnx --inputs", "s/m.onnx --inputs"),
    ],
)
def test_only_inputs_join_the_flag(tmp_path, monkeypatch, typed, meant):
    (tmp_path / "s").mkdir()
    for name in ("0.npz", "1.npz", "2.csv", "README.md", "m.onnx", "matrix.yaml"):
        (tmp_path / "s" / name).touch()
    monkeypatch.chdir(tmp_path)
    assert repeat_inputs_flag(typed.split()) == meant.split()
