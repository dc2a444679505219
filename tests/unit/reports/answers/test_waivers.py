"""Every report shows what was waived, and the waiver that a no-go prints works when it is pasted."""

from dataclasses import replace

import pytest

from onnx_matrix import storage
from onnx_matrix.execution import Outcome
from onnx_matrix.matrix.waivers import Waiver
from onnx_matrix.qualification import FILE, Qualification
from onnx_matrix.qualification.candidates import Proposal
from onnx_matrix.reports.answers import qualification
from onnx_matrix.reports.formats import junit, markdown
from support.qualifications import qualified, screen
from support.releases import read_matrix
from support.verdicts import f32

RIGHT = {"y": f32(1, 2), "z": f32(3, 4)}
WRONG = RIGHT | {"y": f32(1, 9)}
NAMES = [
    "null",
    "1.10",
    "*",
    "a: b, c",
    "#2",
    "{[x]}",
    "'\"",
    " a  b ",
    "a\nb",
    "a,\xa0b",
    "мод\u202e",
    "x " * 99,
]


def for_file(found, matrix):
    return replace(found, matrix="m.yaml", keys_to_add=matrix.policy.keys_to_add, indent=matrix.policy.indent)


def printed_yaml(found, run):
    return screen(found, run).partition("reason:\n")[2].partition("\n\n")[0]


@pytest.mark.parametrize("after", [WRONG, "error", "crash", "timeout", "unsupported"])
def test_the_printed_waiver_turns_the_no_go_into_a_go(tmp_path, after):
    found, run = qualified(RIGHT, RIGHT, after)
    waivers = read_matrix(tmp_path, printed_yaml(found, run)).policy.waivers
    accepted, _ = qualified(RIGHT, RIGHT, after, waive=waivers, strict=True)
    assert (found.exit_code, accepted.exit_code, accepted.unused_waivers) == (1, 0, ())


@pytest.mark.parametrize(
    "text",
    [
        "cases: a.onnx\n",
        "  cases: a.onnx\n",
        "qualify:\n",
        "qualify:\n    strict: true\n",
        "qualify:\n    waive:\n",
        "qualify:\n  waive:\n  - {case: a, why: b}\n",
        "qualify:\n    waive:\n        - case: a\n          why: b\n",
    ],
)
def test_awkward_names_survive_pasting_at_the_end_of_a_matrix(tmp_path, text):
    matrix = read_matrix(tmp_path, text)
    found, run = qualified(RIGHT, RIGHT, WRONG)
    needed = tuple(Proposal(name, "ort@2.0/opt=all", (name,)) for name in NAMES)
    candidate = replace(found.candidates[0], waivers_needed=needed)
    found = for_file(replace(found, candidates=(candidate,)), matrix)
    waivers = read_matrix(tmp_path, text + printed_yaml(found, run)).policy.waivers
    added = waivers[len(matrix.policy.waivers) :]
    assert [(each.case, each.output) for each in added] == [((name,), (name,)) for name in NAMES]


@pytest.mark.parametrize(
    "text",
    [
        "qualify: {strict: true}",
        "qualify: null",
        "qualify:\n  waive: []",
        "qualify:\n  waive:\n    case: a\n    why: b",
    ],
)
def test_where_no_line_can_be_added_the_whole_key_is_shown(tmp_path, text):
    found, run = qualified(RIGHT, RIGHT, WRONG)
    found = for_file(found, read_matrix(tmp_path, text))
    assert "write the key 'qualify' in m.yaml in this form" in " ".join(screen(found, run).split())
    assert len(read_matrix(tmp_path, printed_yaml(found, run)).policy.waivers) == 1


def test_a_stored_qualification_shows_its_used_and_unused_waivers_in_every_format(tmp_path):
    waivers = [
        Waiver("cropped later", ("case",), until="2031-01-01"),
        Waiver("long ago", ("case",), until="2020-01-01"),
        Waiver("misspelt", ("csae",)),
    ]
    _, run = qualified(RIGHT, RIGHT, WRONG, waive=waivers, folder=tmp_path)
    found = storage.load(tmp_path / FILE, Qualification)
    document = qualification.document(found, run)
    xml = junit.render(document).decode()
    for text in (screen(found, run), markdown.render(document), xml):
        for words in ("cropped later", "2031-01-01", "long ago", "misspelt", "1 waiver expired"):
            assert words in text
    assert "<failure" not in xml and 'skipped message="mismatch, waived' in xml


def test_a_cell_that_is_waived_as_absent_leads_to_no_next_step():
    absent = Outcome("unavailable", reason="no-gpu")
    assert "doctor" in screen(*qualified(RIGHT, absent, absent))
    waiver = Waiver("no GPU in CI", ("case",), status=("unavailable",))
    assert "doctor" not in screen(*qualified(RIGHT, absent, absent, waive=[waiver]))
