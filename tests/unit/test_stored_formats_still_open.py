"""What a release stored must open in every later one. Each format has a folder under stored/."""

import json

import pytest

import onnx_matrix
from onnx_matrix import Bisection, Explanation, Options, Qualification, arrays, storage
from onnx_matrix.collector.folder import Header, Line
from onnx_matrix.evidence import recorded
from onnx_matrix.judging import Evidence
from onnx_matrix.matrix import GoldenChoice
from support import ROOT, command, read_case
from support.witnesses import scripted_cells, settled

FORMAT_1 = ROOT / "tests/stored/format-1"
RECORD_TYPES = {
    "run.json": Header,
    "outcomes.jsonl": Line,
    "evidence.json": dict[str, Evidence],
    "bisection.json": Bisection,
    "explanation.json": Explanation,
    "qualification.json": Qualification,
    "golden.json": recorded.Recording,
}


def leaves(value, path=()):
    """Every plain value in a JSON document, with the keys that lead to it."""
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in members:
            yield from leaves(member, (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize("name", RECORD_TYPES)
def test_a_record_that_is_opened_and_stored_again_loses_nothing(name):
    files = sorted(FORMAT_1.rglob(name))
    assert files
    for file in files:
        for stored in file.read_bytes().splitlines():
            again = storage.encode(storage.decode(stored, RECORD_TYPES[name], file))
            lost = set(leaves(json.loads(stored))) - set(leaves(json.loads(again)))
            assert lost == set(), file


@pytest.mark.parametrize(
    ("folder", "statuses", "in_the_report"),
    [
        ("bisection", {"pass", "mismatch"}, "v1.18.1...v1.19.0"),
        ("explanation", {"mismatch"}, "Pad_Fusion"),
        ("qualification", {"pass", "mismatch", "error"}, "Pad_Fusion"),
        ("shards", {"pass", "mismatch", "error"}, "relu-clip-double"),
        ("disputed-and-crash", {"inconclusive", "crash"}, "SIGSEGV"),
    ],
)
def test_each_commands_folder_of_format_1(tmp_path, empty_cache, folder, statuses, in_the_report):
    done = command("collect", FORMAT_1 / folder, "--json", "--markdown", "report.md", cwd=tmp_path)
    assert done.returncode == 1
    assert {result["status"] for result in json.loads(done.stdout)["results"]} == statuses
    assert in_the_report in (tmp_path / "report.md").read_text("utf-8").replace("\\", "")


def test_a_results_folder_of_format_1(empty_cache):
    run = onnx_matrix.collect(FORMAT_1 / "run")
    assert [(str(r.cell), r.status, r.expected) for r in run.results] == [
        ("ort@1.20.1", "mismatch", True),
        ("ort@1.21.0", "pass", True),
    ]
    assert (run.exit_code, run.evidence["model"].golden.origin) == (0, "checked")
    assert run.results[0].outcome.ran["version"] == "1.20.1"
    assert onnx_matrix.collect(FORMAT_1 / "run", Options(atol=7.5)).results[0].status == "pass"


def test_a_recorded_golden_of_format_1(empty_cache, blobs):
    case = read_case(FORMAT_1 / "model.onnx", inputs=(str(FORMAT_1 / "inputs"),))
    golden = recorded.read(FORMAT_1 / "golden", case)
    assert arrays.load(golden.witness.outputs[0]["y"], blobs)[0, 0, 3, 3] == 6


def test_a_golden_of_format_1_that_does_not_hold_its_generated_inputs(empty_cache, blobs):
    folder = FORMAT_1 / "generated"
    choice = GoldenChoice("recorded", path=str(folder / "golden"), insist=True)
    case = settled(read_case(folder / "model.onnx"), scripted_cells(), choice)
    golden = recorded.read(folder / "golden", case)
    (data_set,) = case.data_sets
    x = arrays.load(data_set.inputs["x"], blobs)
    assert x.shape == (2, 13)
    assert (abs(arrays.load(golden.witness.outputs[0]["y"], blobs)) == abs(x)).all()
