"""Control characters in what the user brought reach no screen, report or file of a bundle."""

import json

import numpy as np
import pytest

from onnx_matrix.printable import UNPRINTABLE
from support import command, text_model, write_case

ODD = "\x1b[31m\x1b]0;t\x07\r\x7f\x9b\u202e\u2067\u200f"
REPORTS = ("--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")
CELL = "ort@1.20.1"


@pytest.fixture
def case(tmp_path):
    """Right on 1.18.1, and wrong on 1.20.1."""
    model = text_model(
        """g (float[1,1,3,3] x) => (float[1,1,4,4] y) <int64[8] pads = {0,0,1,1,0,0,1,1}> {
            padded = Pad(x, pads)
            y = AveragePool<kernel_shape = [2,2]>(padded)
        }"""
    )
    graph = model.graph
    graph.name += ODD
    model.producer_name = graph.node[0].name = ODD
    graph.input[0].name = graph.node[0].input[0] = f"x{ODD}"
    graph.output[0].name = graph.node[1].output[0] = f"y{ODD}"
    x = np.arange(9, dtype=np.float32).reshape(1, 1, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x[0, 0], 1), (2, 2))
    return write_case(tmp_path / f"pool{ODD}", model, [x], [windows.mean(axis=(2, 3))[None, None]])


@pytest.mark.parametrize(
    "words",
    [
        ("run", "--on", CELL),
        ("bisect", "--good", "1.19.2", "--bad", "1.20.1"),
        ("qualify", "--from", "ort@1.18.1", "--to", CELL),
        ("explain", "--on", CELL, "--steps", "reduce"),
    ],
    ids=lambda words: words[0],
)
def test_none_is_shown_or_written(case, tmp_path, words):
    done = command(*words, case, *REPORTS, cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    texts = {"stdout": done.stdout, "stderr": done.stderr}
    files = [tmp_path / name for name in REPORTS[1::2]]
    if words[0] == "explain":
        (issue,) = tmp_path.rglob("issue.md")
        files += [issue, *map(issue.with_name, ("model.onnxtxt", "repro.py", "requirements.txt"))]
    texts |= {file.name: file.read_bytes().decode() for file in files}
    assert [name for name, text in texts.items() if UNPRINTABLE.search(text)] == []


def test_json_escapes_them_and_keeps_the_name(case, tmp_path):
    printed = command("run", case, "--on", CELL, "--json", cwd=tmp_path).stdout
    assert not UNPRINTABLE.search(printed)
    assert json.loads(printed)["results"][0]["case"] == case.name
