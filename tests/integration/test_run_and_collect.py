import json
import shutil
import subprocess

import numpy as np
import pytest

from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import gpu
from support import CASES, COMMAND, ask, command, statuses, text_model, write_case
from support.processes import quick_case

GOOD, BAD = "ort@1.21.0", "ort@1.20.1"
MATRIX = """
cases: [pad-avgpool, near]
runtimes:
  - {name: onnxruntime, versions: [1.20, 1.21.0], opt: [default, disable]}
exclude: ort@1.21.0/opt=disable
"""
EXPECT = """
expect:
  - {case: pad-*, cells: ort@1.19..1.20/opt=all, status: mismatch, why: Pad is fused}
  - {case: near, status: mismatch}
"""


def project(folder, matrix):
    """`near` is 0.5 away from its expected output."""
    shutil.copytree(CASES / "pad-avgpool", folder / "pad-avgpool")
    quick_case(folder / "near", error=0.5)
    (folder / "matrix.yaml").write_text(matrix)
    return folder


def verdicts(answer):
    keys = ("case", "cell", "status", "identical", "expected", "reason", "detail")
    rows = []
    for result in answer["results"]:
        rows.append([result[key] for key in keys])
    return rows


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("модели и данные"), MATRIX)
    return folder, *ask("run", cwd=folder)


@pytest.fixture
def moved(first_run, tmp_path, empty_cache):
    """The run's folder, away from its project, with an empty cache."""
    folder, _, answer = first_run
    return shutil.copytree(folder / answer["folder"], tmp_path / "results" / "20200101-000000")


def test_a_real_fault_is_found_on_its_release_and_only_with_optimisation(first_run):
    _, code, answer = first_run
    assert (code, answer["format"]) == (1, 1)
    found = {cell: status for (case, cell), status in statuses(answer).items() if case == "pad-avgpool"}
    assert found == {BAD: "mismatch", GOOD: "pass", f"{BAD}/opt=disable": "pass"}
    assert answer["cells"][BAD]["ran"]["version"] == "1.20.1"
    assert "onnxruntime==1.20.1" in answer["cells"][BAD]["packages"]


def test_expected_faults_show_and_exit_0_and_one_that_is_gone_is_a_finding(tmp_path):
    done = command("run", cwd=project(tmp_path, MATRIX + EXPECT))
    assert done.returncode == 0
    assert "mismatch*" in done.stdout and "Expected: Pad is fused" in done.stdout
    done = command("run", "--atol", 1, cwd=tmp_path)
    assert done.returncode == 1 and "The matrix expects mismatch here" in done.stdout


def test_optional_excuses_only_a_missing_gpu(tmp_path):
    try:
        gpu.probe()
        pytest.skip("this machine has a GPU")
    except Unavailable:
        quick_case(tmp_path / "a")

    def code(*entries):
        (tmp_path / "matrix.yaml").write_text(f"cases: a\nruntimes: [{', '.join(entries)}]")
        return ask("run", cwd=tmp_path)[0]

    assert code(GOOD, f"{{name: {GOOD}/cuda, optional: true}}") == 0
    assert code(GOOD, f"{GOOD}/cuda") == 3
    assert code(f"{{name: {GOOD}/cuda, optional: true}}") == 3
    assert code(GOOD, f"{{name: {GOOD}/python=3.8, optional: true}}") == 3


def test_an_error_and_an_unsupported_model_are_told_without_the_runtimes_source(tmp_path):
    reshape = text_model("g (float[N] x, int64[1] s) => (float[M] y) { y = Reshape(x, s) }")
    write_case(tmp_path / "wrong", reshape, [np.ones(4, "f"), np.int64([5])], [np.ones(5, "f")])
    relu = text_model("g (float[2] x) => (float[2] y) { y = Relu(x) }", ir=11)
    write_case(tmp_path / "new", relu, [np.ones(2, "f")], [np.ones(2, "f")])
    done = command("run", "wrong", "new", "--on", GOOD, cwd=tmp_path)
    text = " ".join(done.stdout.split())
    assert done.returncode == 3 and "::" not in text and "onnxruntime_src" not in text
    assert "cannot be reshaped" in text and "Unsupported model IR version: 11" in text
    assert command("run", "new", "--on", GOOD, cwd=tmp_path).returncode == 3


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["run", "--on", "ort@1.19.1"], "usage", "1.19.0, 1.19.2"),
        (["run", "--atoll", "1"], "usage", "--atol"),
        (["run", "--cell", "ort@1.18.1"], "usage", "not a cell of the matrix"),
        (["run", "--results", "matrix.yaml"], "system", "--results"),
        (["plan", "absent.yaml"], "bad-matrix", "absent.yaml"),
        (["collect", "near"], "usage", "holds no run"),
    ],
)
def test_bad_usage_is_exit_2_with_one_json_object(first_run, words, code, said):
    exit_code, answer = ask(*words, cwd=first_run[0])
    assert (exit_code, answer["format"], answer["error"]["code"]) == (2, 1, code)
    assert said in answer["error"]["message"] + answer["error"]["remedy"]


def test_a_reader_that_leaves_does_not_change_the_exit_code(first_run):
    with subprocess.Popen([*COMMAND, "plan"], cwd=first_run[0], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0


def test_one_case_of_a_matrix_runs_under_a_tolerance_that_names_anothers_output(tmp_path):
    other = text_model("g (float[1] x) => (float[1] logits) { logits = Relu(x) }")
    write_case(tmp_path / "b", other, [np.ones(1, "f")], [np.ones(1, "f")])
    quick_case(tmp_path / "a")
    (tmp_path / "matrix.yaml").write_text(
        f"cases: [a, b]\nruntimes: {GOOD}\ntolerance: {{logits: {{atol: 1}}}}"
    )
    assert ask("run", "--case", "a", cwd=tmp_path)[0] == 0


def test_a_moved_run_is_judged_again_with_no_model_and_no_cache(first_run, moved, tmp_path, empty_cache):
    code, answer = ask("collect", cwd=tmp_path)
    assert (code, verdicts(answer)) == (1, verdicts(first_run[2]))
    done = command("collect", moved, "--atol", 0.6, cwd=tmp_path)
    assert "1 finding: 5 pass, 1 mismatch." in done.stdout and "--atol 0.6" in done.stdout
    assert not (empty_cache / "environments").exists()


def damage(file, old=b"", new=b"?"):
    file.write_bytes(file.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(
    ("pattern", "harm", "said"),
    [
        ("run.json", damage, "run.json is damaged"),
        ("run.json", lambda file: damage(file, b'"format":1', b'"format":2'), "has format 2"),
        ("outcomes.jsonl", lambda file: damage(file, b"\n", b"\n\xff"), "outcomes.jsonl:2 is damaged"),
        ("evidence.json", damage, "evidence.json is damaged"),
        ("tensors/*", lambda file: file.write_bytes(bytes(file.stat().st_size)), "is damaged"),
        ("tensors/*", lambda file: file.unlink(), "is missing"),
    ],
)
def test_a_damaged_file_is_named_and_gives_no_verdict(moved, tmp_path, pattern, harm, said):
    for file in moved.glob(pattern):
        harm(file)
    code, answer = ask("collect", cwd=tmp_path)
    assert (code, answer["error"]["code"]) == (2, "bad-stored-file") and said in answer["error"]["message"]


def test_a_damaged_older_run_does_not_stand_in_the_way(moved, tmp_path):
    damage(shutil.copytree(moved, moved.with_name("20190101-000000")) / "run.json")
    assert ask("collect", cwd=tmp_path)[0] == 1


def test_a_later_pass_on_another_cpu_does_not_hide_a_fault(moved, tmp_path):
    later = shutil.copytree(moved, tmp_path / "later")
    damage(later / "run.json", b'"started":"2', b'"started":"3')
    lines = [json.loads(line) for line in (later / "outcomes.jsonl").read_text().splitlines()]
    right = next(
        n["record"] for n in lines if (n["record"]["case"], n["record"]["cell"]) == ("pad-avgpool", GOOD)
    )
    right["cell"] = BAD

    def status_beside(outcome):
        line = {"format": 1, "record": right | {"outcome": outcome}}
        (later / "outcomes.jsonl").write_text(json.dumps(line) + "\n")
        return statuses(ask("collect", later, moved, cwd=tmp_path)[1])["pad-avgpool", BAD]

    assert status_beside(right["outcome"]) == "pass"
    assert status_beside(right["outcome"] | {"ran": {"cpu": "another"}}) == "inconclusive"
    assert status_beside({"state": "unavailable", "reason": "no-gpu"}) == "mismatch"


def test_runs_merge_unless_a_name_stands_for_other_data(tmp_path):
    quick_case(tmp_path / "a")
    folders = [ask("run", "a", "--on", cell, cwd=tmp_path)[1]["folder"] for cell in (BAD, GOOD)]
    code, answer = ask("collect", *folders, cwd=tmp_path)
    assert (code, statuses(answer)) == (0, {("a", BAD): "pass", ("a", GOOD): "pass"})
    quick_case(tmp_path / "other/a")
    folders.append(ask("run", "other/a", "--on", GOOD, cwd=tmp_path)[1]["folder"])
    code, answer = ask("collect", *folders, cwd=tmp_path)
    assert code == 2 and "other data" in answer["error"]["message"]


def test_a_missing_part_is_not_a_pass_nor_made_up_from_a_run_of_other_data(tmp_path):
    quick_case(tmp_path / "a")
    (tmp_path / "matrix.yaml").write_text(f"cases: a\nruntimes: [{BAD}, {GOOD}]")
    old = ask("run", "--cell", BAD, cwd=tmp_path)[1]["folder"]
    shutil.rmtree(tmp_path / "a")
    quick_case(tmp_path / "a")
    new = ask("run", "--cell", "onnxruntime@1.21.0/opt=all", cwd=tmp_path)[1]["folder"]
    code, answer = ask("collect", cwd=tmp_path)
    assert (code, [result["reason"] for result in answer["results"]]) == (3, ["not-run", ""])
    code, answer = ask("collect", old, new, cwd=tmp_path)
    assert code == 2 and "parts of different runs" in answer["error"]["message"]
