"""Faults in parts of a model that one sample of noise does not reach."""

import onnx
import pytest

from support import ask, command, statuses
from support.hidden_parts import by_rate, scaled_forest, weighted_map, word_counts

CELL = "ort@1.32.0"
THEN = "the then branch of the If that gives 'y'"
PAIRS = {
    "branch": (by_rate(), by_rate(bias=0.0)),
    "leaf": (scaled_forest(), scaled_forest(changed_leaf=13)),
    "key of a map": (weighted_map(1.0), weighted_map(0.0)),
    "repeated word": (word_counts("TF"), word_counts("IDF")),
}


@pytest.mark.parametrize(("sound", "damaged"), PAIRS.values(), ids=PAIRS)
def test_a_damaged_copy_is_a_mismatch_and_a_sound_one_passes(tmp_path, sound, damaged):
    onnx.save(sound, tmp_path / "sound.onnx")
    onnx.save(damaged, tmp_path / "damaged.onnx")
    cell = "ort@1.20.1"
    _, answer = ask("run", "sound.onnx", "damaged.onnx", "--golden", "sound.onnx", "--on", cell, cwd=tmp_path)
    assert statuses(answer) == {("sound", cell): "pass", ("damaged", cell): "mismatch"}
    assert [case["not_reached"] for case in answer["cases"]] == [[], []]


@pytest.mark.parametrize(
    ("words", "not_reached"),
    [
        (("run", "--on", CELL), [THEN]),
        (("bisect", "--on", "ort@1.32.0..1.32.0"), [THEN]),
        (("qualify", "--from", "ort@1.20.1", "--to", CELL), {"model": [THEN]}),
    ],
    ids=["run", "bisect", "qualify"],
)
def test_every_answer_says_what_was_not_reached(tmp_path, words, not_reached):
    onnx.save(by_rate(), tmp_path / "model.onnx")
    words = (*words, "model.onnx", "--samples", "2")
    files = {"--html": "r.html", "--markdown": "r.md", "--junit": "r.xml"}
    flags = [word for pair in files.items() for word in pair]
    done = command(*words, *flags, cwd=tmp_path)
    assert done.returncode == 0
    for text in (done.stdout, *((tmp_path / name).read_text() for name in files.values())):
        assert "generated for model: the then branch" in " ".join(text.split())
    _, answer = ask(*words, cwd=tmp_path)
    assert answer.get("cases", [answer])[0]["not_reached"] == not_reached
