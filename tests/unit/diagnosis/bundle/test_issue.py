from onnx_matrix.diagnosis.bundle import issue


def test_backticks_parted_by_a_colour_code_cannot_close_the_fence():
    assert issue.fenced("``\x1b[0m`\n# Title") == "````\n```\n# Title\n````"
