from onnx_matrix.reports import grid
from onnx_matrix.reports.text import Screen
from support.reported import RIGHT, WRONG, run_of


def test_names_that_would_read_alike_when_shortened_are_shown_whole(tmp_path):
    sound, wrong = (f"a_long_name_of_a_model_{middle}_that_ends_as_the_other_does" for middle in "AB")
    run = run_of(tmp_path, {sound: {"ort@1.20.1": RIGHT}, wrong: {"ort@1.20.1": WRONG}})
    rows = [line.split() for line in grid.render(run, Screen()).splitlines()]
    assert [sound, "pass"] in rows and [wrong, "MISMATCH"] in rows
