from support.releases import read_matrix


def test_a_case_that_a_glob_finds_gives_way_to_its_own_entry(tmp_path):
    matrix = read_matrix(tmp_path, "cases: ['*.onnx', {model: b.onnx, tolerance: {rtol: 1}}]")
    assert [(e.source.name, e.tolerance_for(()).default.rtol) for e in matrix.cases] == [
        ("a", None),
        ("b", 1),
    ]
