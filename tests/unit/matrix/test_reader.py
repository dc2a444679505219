import codecs
import re

import pytest

from onnx_matrix.errors import MatrixFileError
from onnx_matrix.matrix import document
from onnx_matrix.tolerance import Rule
from support.releases import MATRIX, read_matrix


def test_versions_are_read_as_typed_and_exponents_as_numbers(tmp_path):
    matrix = read_matrix(tmp_path, MATRIX)
    assert list(map(str, matrix.cells)) == [
        "ort@1.20.1/arm64/opt=disable",
        "ort@1.10.0/arm64/opt=all",
        "ort@1.20.1/arm64/opt=all",
    ]
    assert [entry.source.path for entry in matrix.cases] == [f"{tmp_path / name}.onnx" for name in "ab"]
    assert matrix.cases[1].tolerance_for(()).rule("logits") == Rule(atol=0.001)


SAVED = {
    "utf-8 with a mark": MATRIX.encode("utf-8-sig"),
    "utf-16 le": codecs.BOM_UTF16_LE + MATRIX.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16 be": codecs.BOM_UTF16_BE + MATRIX.encode("utf-16-be"),
    "utf-16 unmarked": MATRIX.encode("utf-16-le"),
    "windows-1252": MATRIX.encode("cp1252"),
    "crlf": MATRIX.replace("\n", "\r\n"),
    "cr": MATRIX.replace("\n", "\r"),
    "no-break spaces": MATRIX.replace("  ", "\xa0 ").replace(": ", ":\xa0").replace("- ", "-\xa0"),
    "document markers": f"---\n{MATRIX}...\n",
    "letter case": re.sub(
        r"cases|model|atol|name|onnxruntime|versions|arm64|opt|disable|status|mismatch",
        lambda word: word[0].upper(),
        MATRIX,
    ),
    "scalars for lists": re.sub(r"\[([^,\]]+)\]", r"\1", MATRIX),
    "quoted numbers": MATRIX.replace("1.10, 1.20", "'1.10', \"v1.20\"").replace("1e-3", "'0.001'"),
    "backslashes": MATRIX.replace("- a.onnx", "- .\\a.onnx"),
    "merge keys": MATRIX.replace("- name: onnxruntime", "- <<: {name: onnxruntime, opt: basic}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_matrix_means_the_same_however_it_was_saved(tmp_path, form):
    folder = tmp_path / "мои модели [v2]"
    folder.mkdir()
    plain, saved = read_matrix(folder, MATRIX), read_matrix(folder, SAVED[form])
    assert (saved.cases, saved.cells) == (plain.cases, plain.cells)
    assert saved.expect == plain.expect
    assert saved.expect[0].why == "größer"


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("runtimes:", "runtime:", 6, "Did you mean 'runtimes'?"),
        ("versions:", "version:", 8, "Did you mean 'versions'?"),
        ("name: onnxruntime", "name: onnxrutime", 7, "Did you mean 'onnxruntime'?"),
        ("[1.10, 1.20]", "\n      - 1.10\n      - 1.19.1", 10, "The nearest are 1.18.1, 1.19.0, 1.19.2"),
        ("[1.10, 1.20]", "[]", 8, "selects nothing"),
        ("[1.10, 1.20]", "", 8, "selects nothing"),
        ("[1.10, 1.20]", "1.10, 1.20", 8, "versions: [1.18, 1.20]"),
        ("[arm64]", "[arm46]", 9, "Did you mean 'arm64'?"),
        ("[disable, all]", "[disabled]", 10, "Did you mean 'disable'?"),
        ("opt: [disable, all]", "precision: fp16", 10, "ort has no option 'precision'"),
        ("opt: [disable, all]", "versions: 1.21", 10, "'versions' is given twice. Merge it with line 8."),
        ("opt: [disable, all]", "Versions: 1.21", 10, "given twice"),
        ("opt: [disable, all]", "optional: perhaps", 10, "optional cannot be 'perhaps'"),
        ("- a.onnx", "- a.onx", 3, "Did you mean 'a.onnx'?"),
        ("- a.onnx", "- '*.pb'", 3, "names no case"),
        ("- a.onnx", "- *.onnx", 3, "uote"),
        ("  - a.onnx", "\t- a.onnx", 3, "Indent with spaces"),
        ("atol:", "atoll:", 5, "Did you mean 'atol'?"),
        ("1e-3", "-1", 5, "greater than or equal to 0"),
        ("1e-3", ".nan", 5, "atol cannot be"),
        ("atol: 1e-3", "agreement: 0.9", 5, "without top_k"),
        ("tolerance: {logits: {atol: 1e-3}}", "inputs: data.npz", 5, "data.npz does not exist"),
        ("tolerance: {logits: {atol: 1e-3}}", "libraries: ops.so", 5, "ops.so does not exist"),
        ("ort@1.10/opt=disable", "ort@1.21", 11, "matches no cell of the matrix"),
        ("ort@1.10/opt=disable", "ort", 11, "leaves no cell"),
        ("case: a,", "case: aa,", 13, "Did you mean 'a'?"),
        ("[ort@1.20/opt=all]", "[]", 13, "selects nothing"),
        ("status: mismatch", "status: mismach", 13, "Did you mean 'mismatch'?"),
        ("status: mismatch, ", "", 13, "'status' is missing"),
        ("# Prüfung", "golden: ort@1.18..1.19", 1, "one is needed"),
        ("# Prüfung", "format: 2", 1, "only format 1"),
        ("# Prüfung", "builds: {n: {wheel: a.whl, image: b}}", 1, "not one thing"),
        ("# Prüfung", "builds: {n: {wheel: none.whl}}", 1, "does not exist"),
        ("# Prüfung", "builds: {n: {image: a}, N: {image: b}}", 1, "given twice"),
        ("expect:", "---\nexpect:", 13, "second YAML document"),
    ],
)
def test_a_mistake_names_the_file_the_line_and_the_remedy(tmp_path, right, wrong, line, words):
    assert right in MATRIX
    with pytest.raises(MatrixFileError) as caught:
        read_matrix(tmp_path, MATRIX.replace(right, wrong))
    assert str(caught.value).startswith(f"{tmp_path / 'matrix.yaml'}:{line}: ")
    assert words in str(caught.value)


ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
THREADS = list(range(1, 301))
REFUSED = {
    "over the limit of 2 MiB": "#" * (document.MAX_BYTES + 1),
    "500,000 values": ALIASES,
    "32 levels": "[" * 40 + "]" * 40,
    "limit of 10,000 cells": f"runtimes: {{name: ort, versions: '..', threads: {THREADS}}}",
    "limit of 10,000 entries": f"exclude: {['ort'] * 10_001}",
    "is empty": "# nothing\n",
    "not a text file": bytes(range(256)),
    "should be keys with values": "- a.onnx",
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_file_past_a_limit_or_of_another_kind_is_refused(tmp_path, words):
    with pytest.raises(MatrixFileError, match=words):
        read_matrix(tmp_path, REFUSED[words])


def test_a_cell_is_optional_only_if_no_entry_requires_it(tmp_path):
    text = "runtimes: [{name: ort/cuda, versions: [1.18, 1.19], optional: yes}, ort@1.19/cuda]"
    assert list(map(str, read_matrix(tmp_path, text).optional)) == ["ort@1.18.1/cuda"]


def test_the_most_specific_expectation_comes_last_whatever_the_order_in_the_file(tmp_path):
    entries = [
        "{case: a, cells: ort@1.19.2/opt=all, status: pass}",
        "{case: a, cells: ort@1.19.2, status: crash}",
        "{case: a, cells: ort@1.19..1.20, status: error}",
        "{status: mismatch}",
    ]
    matrix = read_matrix(tmp_path, f"cases: a.onnx\nruntimes: ort@1.18..1.21\nexpect: [{', '.join(entries)}]")
    assert [entry.status for entry in matrix.expect] == ["mismatch", "error", "crash", "pass"]


def test_each_config_entry_is_an_axis_that_patterns_can_name(tmp_path):
    text = """cases: a.onnx
runtimes: {name: ort@1.20.1, threads: 0, config: {ep.x.Path: [default, A/b, a/b]}}
exclude: [ort/mem_pattern=on/config.ep.x.Path=a%2Fb]
"""
    cells = list(map(str, read_matrix(tmp_path, text).cells))
    assert cells == ["ort@1.20.1/threads=0", "ort@1.20.1/config.ep.x.Path=A%2Fb/threads=0"]
