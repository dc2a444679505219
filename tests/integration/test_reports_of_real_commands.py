"""Each command runs once, on real releases. Its JSON and its reports are then read in every way."""

import copy
import json
import shutil
from dataclasses import replace
from importlib import resources
from xml.etree import ElementTree

import jsonschema
import pytest

from onnx_matrix import qualification as qualify
from onnx_matrix import storage
from onnx_matrix.cli import execute
from onnx_matrix.diagnosis import findings
from onnx_matrix.reports import schema
from onnx_matrix.reports.answers import qualification
from onnx_matrix.reports.formats import as_json
from support import CASES, ask, command

CASE = CASES / "pad-avgpool"
GOOD, BAD = "ort@1.18.1", "ort@1.19.2"
COMMANDS = {
    "run": [CASE, CASES / "transpose-cast-matmul", "--on", GOOD, "--on", BAD],
    "bisect": [CASE, "--on", GOOD, "--on", BAD],
    "explain": [CASE, "--on", BAD, "--good", GOOD, "--steps", "optimizer,reduce"],
    "qualify": [CASE, "--from", GOOD, "--to", BAD],
}
HEADLINES = {
    "run": "2 findings",
    "bisect": "Fails in 1.19.2, no fix found",
    "explain": "pad-avgpool on ort@1.19.2: mismatch",
    "qualify": "No-go: stay on ort@1.18.1",
}
FILES = {"--html": "report.html", "--junit": "junit.xml", "--markdown": "report.md"}
PUBLISHED = json.loads(resources.files("onnx_matrix.reports").joinpath("results.schema.json").read_text())


def reports_into(folder):
    return [word for flag, name in FILES.items() for word in (flag, f"{folder}/{name}")]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """Gives the folder in which a command ran, and its answer."""
    known = {}

    def once(verb):
        if verb not in known:
            folder = tmp_path_factory.mktemp(verb)
            summary = {"GITHUB_STEP_SUMMARY": str(folder / "summary.md")}
            code, answer = ask(verb, *COMMANDS[verb], *reports_into("first"), cwd=folder, env=summary)
            assert code == 1, answer
            known[verb] = folder, answer
        return known[verb]

    return once


@pytest.fixture
def collect(tmp_path, monkeypatch):
    """In the test's folder, and with an empty cache."""

    def collected(*words):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("ONNX_MATRIX_CACHE", str(tmp_path / "cache"))
        assert execute(["collect", *map(str, words)]) in (0, 1)

    return collected


def check(answer, kind):
    """It fits the published schema as this kind of answer, and has no key that the schema lacks."""
    jsonschema.validate(answer, PUBLISHED)
    closed = copy.deepcopy(PUBLISHED) | {"oneOf": [{"$ref": f"#/$defs/{kind}"}]}
    for definition in closed["$defs"].values():
        definition["additionalProperties"] = False
    jsonschema.validate(answer, closed)


def junit_tags(file):
    tags = {}
    for test in ElementTree.parse(file).iter("testcase"):
        tags[test.get("classname"), test.get("name")] = [child.tag for child in test][:1]
    return tags


def test_the_published_schema_is_that_of_the_records():
    remedy = "python -m onnx_matrix.reports.schema > runner/onnx_matrix/reports/results.schema.json"
    assert schema.json_schema() == PUBLISHED, remedy


@pytest.mark.parametrize("verb", COMMANDS)
def test_answers_fit_the_schema(done, verb):
    check(done(verb)[1], verb)


def test_a_plan_and_an_error_fit_the_schema(tmp_path):
    check(ask("plan", *COMMANDS["run"], cwd=tmp_path)[1], "plan")
    check(ask("run", "absent.onnx", cwd=tmp_path)[1], "error")


def test_a_qualification_holds_its_explanations(done, collect, tmp_path):
    """They are put in here, since `qualify --explain` would take each of its steps."""
    shutil.copytree(done("qualify")[0] / "results", tmp_path / "results")
    [file] = tmp_path.glob(f"results/*/{qualify.FILE}")
    [explained] = done("explain")[0].glob(f"results/*/{findings.EXPLANATION}")
    explanations = (storage.load(explained, findings.Explanation),)
    found = replace(storage.load(file, qualify.Qualification), explanations=explanations)
    storage.save(file, found)
    check(json.loads(as_json.encode(qualification.as_json(found))), "qualify")
    collect("--html", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Why pad-avgpool fails on ort@1.19.2" in page and "The reduced graph: " in page


def test_the_schema_refuses_a_wrong_answer(done):
    answer = copy.deepcopy(done("run")[1])
    answer["results"][0]["status"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(answer, PUBLISHED)


@pytest.mark.parametrize("verb", COMMANDS)
def test_a_moved_folder_gives_the_same_reports_with_no_cache(done, collect, tmp_path, verb):
    folder, _ = done(verb)
    shutil.copytree(folder / "results", tmp_path / "moved")
    collect("moved", *reports_into("."))
    first = {name: (folder / "first" / name).read_text("utf-8") for name in FILES.values()}
    assert {name: (tmp_path / name).read_text("utf-8") for name in FILES.values()} == first
    assert f"<h1>{HEADLINES[verb]}</h1>" in first["report.html"]
    assert junit_tags(tmp_path / "junit.xml")["onnx-matrix", "decision"] == ["failure"]
    assert (folder / "summary.md").read_text("utf-8") == first["report.md"]


def test_an_explanation_draws_its_reduced_graph(done):
    page = ElementTree.fromstring(
        "<svg"
        + (done("explain")[0] / "first/report.html").read_text("utf-8").split("<svg")[1].split("</div>")[0]
    )
    assert [node.find("text").text for node in page.findall("g[@class='operator']")] == ["Pad", "AveragePool"]
    assert len(page.findall("g[@class='input']")) == len(page.findall("g[@class='output']")) == 1
    assert "Pad\\_Fusion" in (done("explain")[0] / "first/report.md").read_text("utf-8")


def test_what_the_baseline_got_wrong_fails_no_test(tmp_path):
    words = [CASE, CASES / "fp16-conv-bias", "--from", BAD, "--to", "ort@1.20.1", *reports_into(".")]
    assert command("qualify", *words, cwd=tmp_path).returncode == 0
    tags = junit_tags(tmp_path / "junit.xml")
    assert tags[BAD, "pad-avgpool"] == tags["ort@1.20.1", "pad-avgpool"] == ["skipped"]
    assert tags["onnx-matrix", "decision"] == ["system-out"]
    assert "| pad-avgpool | still failing |" in (tmp_path / "report.md").read_text("utf-8")


def test_a_decision_is_not_shown_under_another_tolerance(done, collect, tmp_path):
    collect(done("qualify")[0] / "results", "--atol", "100", "--markdown", "report.md")
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "No-go" not in report and "it rests on another tolerance" in report


def test_a_part_leaves_the_step_summary_to_collect(tmp_path):
    summary = tmp_path / "summary.md"
    settings = {"cwd": tmp_path, "env": {"GITHUB_STEP_SUMMARY": str(summary)}}
    assert command("run", *COMMANDS["bisect"], "--cell", GOOD, **settings).returncode == 0
    assert not summary.exists()
    command("collect", **settings)
    assert "Incomplete" in summary.read_text("utf-8")
