from onnx_matrix.reports import timeline
from onnx_matrix.reports.result_view import ResultView
from support.reported import CLOSE, CRASH, NO_GPU, REFUSAL, RIGHT, WRONG, run_of


def test_windows_have_only_judged_releases_as_edges(tmp_path):
    outcomes = {"1.9.0": REFUSAL, "1.10.0": WRONG, "1.11.0": NO_GPU, "1.12.0": CRASH, "1.13.0": RIGHT}
    outcomes |= {"1.14.0": RIGHT, "1.15.0": REFUSAL, "1.16.0": WRONG}
    row = {f"ort@{version}": outcome for version, outcome in reversed(outcomes.items())}
    table = {"a": row, "b": row, "sound": dict.fromkeys(row, RIGHT)}
    [track] = timeline.tracks(ResultView(run_of(tmp_path, table)))
    assert track.cases == ["a", "b"]
    assert track.windows == [
        timeline.Window(None, "1.10.0", "1.12.0", "1.13.0"),
        timeline.Window("1.14.0", "1.16.0", "1.16.0", None),
    ]


def test_cases_share_a_track_only_if_they_pass_alike(tmp_path):
    sides = {"exact": RIGHT, "near": CLOSE, "exact too": RIGHT}
    table = {name: {"ort@1.18.1": side, "ort@1.19.2": WRONG} for name, side in sides.items()}
    tracks = timeline.tracks(ResultView(run_of(tmp_path, table)))
    assert [track.cases for track in tracks] == [["exact", "exact too"], ["near"]]
