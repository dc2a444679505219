"""`collect` on runs that were made apart. The case `near` is 0.5 away from its expected output."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import onnx_matrix
from onnx_matrix import MatrixError, Options
from support import ask, command, text_model, write_case
from support.processes import quick_case

OLD, NEW = "ort@1.20.1", "ort@1.21.0"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick_case(tmp_path / "near", error=0.5)
    quick_case(tmp_path / "right")


def run(case, cell, results, **options):
    return onnx_matrix.run(case, cell, Options(results=results, **options)).folder


def collected(*folders, **options):
    merged = onnx_matrix.collect(folders, Options(**options))
    return merged.exit_code, {(result.case, str(result.cell)): result.status for result in merged.results}


@pytest.mark.parametrize("first_job", ["artifacts/one", "artifacts/.results", "artifacts/one/deep/results"])
def test_every_jobs_run_under_a_folder_counts(first_job):
    run("near", OLD, first_job)
    run("right", NEW, "artifacts/two")
    assert collected("artifacts") == (1, {("near", OLD): "mismatch", ("right", NEW): "pass"})


def test_what_is_left_out_is_named_on_the_screen_and_in_json(tmp_path):
    earlier = run("near", OLD, "artifacts")
    run("right", NEW, "artifacts")
    (tmp_path / "artifacts/windows.zip").touch()
    screen = command("collect", "artifacts", "--markdown", "report.md", cwd=tmp_path).stdout
    notes = " ".join(ask("collect", "artifacts", cwd=tmp_path)[1]["notes"])
    for text in (screen, notes, (tmp_path / "report.md").read_text()):
        assert earlier.name in text and "windows.zip" in text


def test_a_renamed_run_is_not_taken_for_history():
    run("near", OLD, "artifacts").rename("artifacts/linux")
    run("right", NEW, "artifacts").rename("artifacts/mac")
    assert collected("artifacts")[0] == 1


def test_a_run_that_lost_its_header_is_not_passed_over():
    (run("near", OLD, "artifacts/one") / "run.json").unlink()
    run("right", NEW, "artifacts/two")
    with pytest.raises(MatrixError, match=r"run\.json"):
        collected("artifacts")


def test_another_runs_tolerance_is_refused_unless_one_is_given_for_all():
    run("near", OLD, "strict")
    run("near", NEW, "loose", atol=100)
    with pytest.raises(MatrixError, match="another tolerance"):
        collected("strict", "loose")
    assert collected("strict", "loose", atol=0.1) == (
        1,
        {("near", OLD): "mismatch", ("near", NEW): "mismatch"},
    )


def test_another_choice_of_golden_is_refused():
    write_case("bare", text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }"), [np.float32([1, 2])])
    run("bare", OLD, "own", golden=NEW)
    run("bare", NEW, "other", golden=OLD)
    with pytest.raises(MatrixError, match="another golden"):
        collected("own", "other")


def test_a_golden_model_that_was_replaced_does_not_excuse_the_earlier_failure(tmp_path):
    def model(operator):
        return text_model(f"g (float[2] x) => (float[2] y) {{ y = {operator}(x) }}")

    write_case("bare", model("Neg"), [np.float32([1, 2])])
    golden = tmp_path / "golden.onnx"
    golden.write_bytes(model("Abs").SerializeToString())
    run("bare", OLD, "first", golden=golden)
    golden.write_bytes(model("Neg").SerializeToString())
    run("bare", [OLD, NEW], "second", golden=golden)
    assert collected("first", "second") == (1, {("bare", OLD): "mismatch", ("bare", NEW): "pass"})


def test_another_runs_expectation_excuses_nothing(tmp_path):
    run("near", OLD, "first")
    expect = "expect: [{cells: ort, status: mismatch}]"
    (tmp_path / "matrix.yaml").write_text(f"cases: near\nruntimes: {NEW}\n{expect}")
    run("matrix.yaml", (), "second")
    assert collected("second")[0] == 0
    merged = onnx_matrix.collect(["first", "second"])
    assert [str(result.cell) for result in merged.results if result.is_finding] == [OLD]
    run("near", NEW, "first")
    run("matrix.yaml", (), "second")
    assert collected("first", "second") == (1, {("near", NEW): "mismatch"})


def test_a_build_is_one_cell_wherever_each_job_had_its_wheel():
    for job in ("one", "two"):
        wheel = Path(job, "onnxruntime-1.0-py3-none-any.whl")
        wheel.parent.mkdir()
        wheel.write_text("not a wheel")
        run("right", "ort@rc", f"artifacts/{job}", build=f"rc={wheel}")
    assert [str(result.cell) for result in onnx_matrix.collect("artifacts").results] == ["ort@rc"]


def test_a_sound_copy_of_a_tensor_serves_where_one_run_has_a_damaged_one():
    first = run("near", OLD, "first")
    shutil.copytree(first, "copy")
    for file in (first / "tensors").iterdir():
        file.write_bytes(bytes(file.stat().st_size))
    assert collected(first, "copy") == (1, {("near", OLD): "mismatch"})


def as_if_made_on_a_mac(folder):
    header = json.loads((folder / "run.json").read_text())
    header["record"]["host"] = "Darwin arm64, Python 3.12.0"
    (folder / "run.json").write_text(json.dumps(header))


def test_runs_on_two_systems_get_a_row_each_so_that_neither_hides_the_other():
    run("near", OLD, "artifacts/linux")
    as_if_made_on_a_mac(run("near", OLD, "artifacts/mac"))
    statuses = {("near", f"{OLD}/linux"): "mismatch", ("near", f"{OLD}/macos"): "mismatch"}
    assert collected("artifacts") == (1, statuses)


def test_each_shard_is_named_after_the_system_that_ran_it(tmp_path):
    for number in (1, 2):
        words = ["--on", OLD, "--on", NEW, "--shard", f"{number}/2", "--results", f"artifacts/{number}"]
        folder = ask("run", "right", *words, cwd=tmp_path)[1]["folder"]
    as_if_made_on_a_mac(tmp_path / folder)
    statuses = {("right", f"{OLD}/linux"): "pass", ("right", f"{NEW}/macos"): "pass"}
    assert collected("artifacts") == (0, statuses)


@pytest.mark.parametrize(("optional", "code"), [("true", 0), ("false", 3)])
def test_optional_excuses_a_system_that_cannot_be_had(tmp_path, optional, code):
    entry = f"{{name: {OLD}, platforms: [macos], optional: {optional}}}"
    (tmp_path / "matrix.yaml").write_text(f"cases: [right]\nruntimes: [{OLD}, {entry}]\n")
    exit_code, answer = ask("run", cwd=tmp_path)
    assert exit_code == code
    assert [result["reason"] for result in answer["results"]] == ["", "no-system"]
