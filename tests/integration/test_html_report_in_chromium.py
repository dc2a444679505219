import shlex
import shutil
from itertools import pairwise

import numpy as np
import pytest

from onnx_matrix.diagnosis import findings
from onnx_matrix.execution import Outcome
from onnx_matrix.reports.answers import bisection, explanation
from onnx_matrix.reports.answers.run import document
from support import CASES, ask
from support.browser import CHROMIUM, Browser
from support.pages import COMPARE, NEW, OLD, VERSIONS, bisection_of, qualification_of
from support.reported import (
    CLOSE,
    CRASH,
    HOSTILE,
    NO_GPU,
    REFUSAL,
    RIGHT,
    SPELT_OUT,
    WRONG,
    hostile_run,
    run_of,
    write_files,
)
from support.slow_releases import between, bisected
from support.timings import comparison

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium or Chrome on the PATH")

# The lowest contrast, by WCAG's formula, between any text on the page and what lies behind it.
LOWEST_CONTRAST = r"""(() => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const linear = (c) => (c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (e) => {
    const colour = channels(getComputedStyle(e).backgroundColor);
    return colour[3] === 0 ? behind(e.parentElement) : colour;
  };
  const written = [...document.querySelectorAll("body *:not(script, title, noscript)")].filter((e) =>
    [...e.childNodes].some((node) => node.nodeType === 3 && node.data.trim()));
  return Math.min(...written.map((e) => {
    const ink = getComputedStyle(e)[e.tagName === "text" ? "fill" : "color"];
    const [a, b] = [light(channels(ink)), light(behind(e))];
    return Math.max(a / b, b / a);
  }));
})()"""
SELECTED_IS_IN_VIEW = """(() => {
  const square = document.querySelector("[aria-selected=true]");
  square.closest("#grid").scrollIntoView();
  const { x, y, width, height } = square.getBoundingClientRect();
  return square.contains(document.elementFromPoint(x + width / 2, y + height / 2));
})()"""

# Whether an element lies between the window's edges, and those of every box around it that scrolls.
IS_ACROSS = """(() => {
  const { left, right, width } = e.getBoundingClientRect();
  for (let box = e.parentElement; box; box = box.parentElement) {
    const edges = box.getBoundingClientRect();
    if (getComputedStyle(box).overflowX !== "visible" && right > edges.right + 1) return false;
  }
  return width > 0 && left >= 0 && right <= innerWidth;
})()"""
IS_ABOVE_THE_FOLD = "(({ top, bottom }) => top >= 0 && bottom <= innerHeight)(e.getBoundingClientRect())"
# Errors from a rounding's size to ten thousand times the value, for a histogram with many bars.
SPREAD = (RIGHT * (1 + np.logspace(-7, 4, 12).reshape(3, 4))).astype(np.float32)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.complaints() == []
    requests = [sent["request"]["url"] for sent in chromium.seen("Network.requestWillBeSent")]
    assert len([url for url in requests if not url.startswith("data:")]) == 1


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("varied")
    cells = ["ort@1.18.1", "ort@1.19.2", "ort@1.20.1", "ort@1.20.1/arm64", "ort@1.20.1/cuda"]
    rows = {
        "sound": [RIGHT, CLOSE, RIGHT, RIGHT, NO_GPU],
        "drifts": [RIGHT, WRONG, RIGHT, Outcome("timeout"), NO_GPU],
        "known": [REFUSAL, WRONG, CRASH, Outcome("error", detail="It raised."), NO_GPU],
    }
    table = {name: dict(zip(cells, row, strict=True)) for name, row in rows.items()}
    expect = [("known", cells[1], "mismatch"), ("known", cells[2], "mismatch")]
    run = run_of(folder, table, expect=expect, optional=cells[-1:])
    write_files(document(run), html=folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Gives the file of each kind of decision, by name."""
    folder = tmp_path_factory.mktemp("pages")
    sound = [RIGHT, RIGHT, RIGHT, CLOSE]
    undecided = {"sound": sound, "mended": [WRONG, RIGHT] * 2, "never right": [WRONG] * 4}
    regressed = {"encoder": [RIGHT, SPREAD, RIGHT, CRASH]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONNX_MATRIX_CACHE", str(folder / "cache"))
        answers = {
            "go": qualification_of(folder, undecided, ("", "/arm64")),
            "no-go": qualification_of(folder, undecided | regressed, ("", "/arm64")),
            "incomplete": qualification_of(folder, {"sound": [RIGHT, RIGHT, NO_GPU, NO_GPU]}, ("", "/cuda")),
            "bisection": bisection_of(folder, "1.13.0", "1.26.2"),
            "flaky": bisection_of(folder, "1.19.0", "1.20.1", flaky=("1.19.0",)),
        }
    for name, answer in answers.items():
        write_files(answer, html=folder / f"{name}.html")
    return {name: folder / f"{name}.html" for name in answers}


def selected(page):
    return tuple(page.each("#detail h3 > :not(.mark, .aside)"))


def rows(page):
    return page.each("#grid [role=rowheader]")


def test_it_opens_on_the_decision_and_the_first_finding(page, varied):
    page.open(varied)
    assert page.text("body > :first-child h1") == "4 findings"
    assert selected(page) == ("drifts", "ort@1.19.2")
    facts = dict(zip(page.each("#detail dt"), page.each("#detail dd"), strict=True))
    assert facts["Differs"] == "3 of 12 values"
    assert (facts["Got"], facts["Golden"], facts["packages"]) == ("24.0", "12.0", "numpy==2")
    assert page.each(".histogram title") == ["3 beyond the tolerance", "9 within the tolerance"]
    assert page.each(".map .beyond title") == [f"[{row}, 3]: 1 of 1 beyond" for row in range(3)]
    assert page.each("#detail .command") == [
        "onnx-matrix explain cases/drifts --on ort@1.19.2",
        "onnx-matrix run cases/drifts --on ort@1.19.2 --fresh",
    ]
    assert "|got \N{MINUS SIGN} golden| / (|golden| + scale)" in page.text("#relative-error")
    assert "Fails in 1.19.2, passes in 1.20.1" in page.text("#timeline")


def test_no_status_rests_on_colour(page, varied):
    page.open(varied)
    signs = page.each("#marks .mark")
    assert len(signs) == len(set(signs)) == 9
    assert set(page.each("#grid .mark")) == set(signs)
    assert "known on ort@1.20.1: crash, not as expected" in page.each("[role=gridcell]", "e.ariaLabel")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1400), ("dark", 1400), ("light", 380)])
def test_it_is_readable(page, varied, scheme, width):
    page.open(varied, scheme, width)
    assert page.value(LOWEST_CONTRAST) >= 4.5
    red = page.value("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 128) == (scheme == "dark")
    assert page.value("document.documentElement.scrollWidth") <= width


def test_the_keyboard_alone_reaches_everything(page, varied):
    page.open(varied)
    page.press(*["Tab"] * 12)
    assert page.value("document.activeElement.id") == "grid"
    page.press("ArrowDown", "ArrowRight")
    assert selected(page) == ("known", "ort@1.20.1")
    assert page.text("#detail .log") == "last words"
    page.press("n", "n")
    assert selected(page) == ("drifts", "ort@1.19.2")
    page.press("p", "Enter", *["Tab"] * 4, "Enter")
    assert selected(page) == ("known", "ort@1.20.1/arm64")
    assert "The case's expected outputs." in page.text("#provenance")
    page.press("Escape", "Home")
    assert selected(page) == ("known", "ort@1.18.1")
    page.press("/", *"sou")
    assert rows(page) == ["sound"]


def test_filters_combine_and_links_clear_them(page, varied):
    page.open(varied)
    page.click("#marks button")
    assert rows(page) == ["drifts"]
    page.click("#cell-filter")
    page.press(*"arm")
    assert page.text("#grid") == "Nothing matches these filters."
    page.click("#marks button")
    assert page.text("#shown") == "3 of 3 cases, 1 of 5 cells"
    page.click("#timeline [href='#case=known&cell=ort%401.20.1']")
    assert selected(page) == ("known", "ort@1.20.1")
    page.click("#at-2-1")
    assert "The largest relative error is" in page.text("#detail")


def test_hostile_names_and_logs_stay_text(page, tmp_path):
    nodes = tuple(findings.Node(name, name, 0, (name,), (f"{name}'",)) for name in HOSTILE)
    reduction = findings.Reduction("", nodes, {HOSTILE[0]: HOSTILE[1]}, {}, 9, 1, True)
    advice = (findings.Workaround(*HOSTILE[:2]),)
    explained = findings.Explanation(
        *HOSTILE[:2], "error", HOSTILE[0], reduction=reduction, workarounds=advice
    )
    write_files(explanation.document(explained, hostile_run(tmp_path)), html=tmp_path / "report.html")
    page.open(tmp_path / "report.html")
    names = [*HOSTILE, SPELT_OUT]
    assert rows(page) == names
    assert page.value("document.title").startswith(HOSTILE[0])
    assert page.each(".graph .operator title") == [f"operator {name} {name}" for name in HOSTILE]
    assert HOSTILE[1] in page.text(".difference")
    for number, name in enumerate(names):
        page.click(f"#failures li:nth-child({2 * number + 2}) a")
        assert selected(page) == (name, "ort@1.20.1")
        assert page.each("#detail .log") == ["\n".join(names)]
        assert shlex.split(page.each("#detail .command")[0])[2] == f"cases/{name}"
        page.reload()
        assert selected(page) == (name, "ort@1.20.1")
    assert page.value("[window.broken, document.images.length, document.scripts.length]") == [None, 0, 2]


@pytest.mark.slow
def test_fifty_thousand_results_make_a_small_file_and_few_elements(page, tmp_path):
    sound = {f"ort@1.{minor}.0/threads={threads}": RIGHT for threads in range(1, 5) for minor in range(25)}
    table = {f"case{n:03}": sound | {"ort@1.24.0/threads=4": WRONG if n % 50 else CRASH} for n in range(500)}
    write_files(document(run_of(tmp_path, table)), html=tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 1 << 20
    page.open(tmp_path / "report.html")
    assert "50,000 results" in page.text(".decision")
    assert selected(page) == ("case000", "ort@1.24.0/threads=4")
    page.value("document.getElementById('grid').focus()")
    for key, place in [
        ("End", ("case499", "ort@1.24.0/threads=4")),
        ("Home", ("case000", "ort@1.0.0/threads=1")),
    ]:
        page.press(key, control=True)
        assert selected(page) == place
        assert page.value(SELECTED_IS_IN_VIEW)
        assert len(page.each("[role=gridcell]")) < 1000
    page.value(
        "new Promise(done => { const grid = document.getElementById('grid');"
        "grid.onscroll = () => grid.scrollTop && done(); grid.scrollTop = 30 * 250 })"
    )
    assert "case250" in rows(page) and "case000" not in rows(page)


def test_a_go_tells_the_baseline_and_the_emulator_apart(page, pages):
    page.open(pages["go"], address=f"#case=mended&cell={NEW}")
    assert page.text("h1") == f"Go: from {OLD} to {NEW}"
    assert "Identical to the golden" in page.text("#detail") and "differ" not in page.text("#detail")
    assert page.text("#detail .baseline") == f"On the baseline, {OLD}: mismatch."
    assert page.each("#detail .command") == [f"onnx-matrix run cases/mended --on {NEW} --fresh"]
    page.click("#detail .baseline a")
    assert selected(page) == ("mended", OLD)
    assert "3 of 12 values" in page.text("#detail")
    assert page.each("[role=columnheader]")[1:3] == ["1.18.1 (baseline)", "1.19.2"]
    assert page.each("[role=columnheader]", "e.ariaLabel")[3] == f"{OLD}/arm64 (baseline, emulated)"
    spoken = page.each("[role=gridcell]", "e.ariaLabel")
    signs = dict(zip(spoken, page.each("[role=gridcell]"), strict=True))
    assert signs[f"sound on {NEW}/arm64 (emulated): pass within tolerance, emulated"] == "≈ᵉ"
    assert signs[f"sound on {NEW}: pass"] == "✓"


@pytest.mark.parametrize(
    ("word", "cells"),
    [
        ("emulated", [f"{OLD}/arm64", f"{NEW}/arm64"]),
        ("x86_64", [OLD, NEW]),
        ("baseline", [OLD, f"{OLD}/arm64"]),
    ],
)
def test_the_cell_filter_knows_what_a_name_leaves_out(page, pages, word, cells):
    page.open(pages["go"])
    page.click("#cell-filter")
    page.press(*word)
    assert page.each("[role=columnheader][title]", "e.title.split(' ')[0]") == cells


def test_the_legend_has_each_sign_once(page, tmp_path):
    table = {"a": {"ort@1.0/cuda": NO_GPU, "ort@2.0/cuda": NO_GPU, "ort@2.0": RIGHT}}
    run = run_of(tmp_path, table, expect=[("a", "ort@1.0/cuda", "unavailable")], optional=["ort@2.0/cuda"])
    write_files(document(run), html=tmp_path / "report.html")
    page.open(tmp_path / "report.html")
    assert page.each("#marks b") == ["2", "1"]
    assert "not run, as expected or not run, optional" in page.text("#marks")


def test_a_banner_gives_its_reasons_in_words(page, pages):
    page.open(pages["no-go"])
    assert f"Regressed: encoder on {NEW}. " in page.text(".decision")
    assert f"Regressed: encoder on {NEW}/arm64. The baseline runs it" in page.text(".decision")
    page.open(pages["incomplete"])
    assert page.text("h1") == f"Incomplete: stay on {OLD}"
    assert f"Not covered: {NEW}/cuda. " in page.text(".decision")
    assert "There is no GPU." in page.text(".decision") and "no-gpu" not in page.text(".decision")


def test_a_bisection_shows_the_fix(page, pages):
    page.open(pages["bisection"], width=1366, height=768)
    assert page.text("h1") == "Fails in 1.13.0 to 1.26.2, fixed in 1.27.0"
    assert page.each(".release", IS_ACROSS) == [True] * len(VERSIONS)
    assert page.each("[role=columnheader][title='ort@1.27.0']", IS_ACROSS) == [True]
    assert selected(page) == ("pool", "ort@1.26.2")
    assert page.each("a:not([href^='#'])", "e.href") == [COMPARE]


def test_a_flaky_bisection_offers_repeats_and_draws_no_window(page, pages):
    page.open(pages["flaky"])
    assert page.text("h1").startswith("Flaky")
    assert (
        page.text(".diagnosis .command") == "onnx-matrix run cases/pool --on ort@1.19.0 --fresh --repeat 10"
    )
    assert page.each(".track") == []


def test_every_command_can_be_copied(page, pages):
    page.open(pages["bisection"])
    page.value("window.copied = []; navigator.clipboard.writeText = (text) => copied.push(text); 0")
    page.value("document.querySelectorAll('.copy').forEach((button) => button.click())")
    assert page.value("copied") == page.each(".command")
    assert page.each(".copy") == ["Copied"] * 4


def test_a_window_names_every_case(page, tmp_path):
    table = {f"case{number:02}": {OLD: RIGHT, NEW: WRONG} for number in range(12)}
    write_files(document(run_of(tmp_path, table)), html=tmp_path / "report.html")
    page.open(tmp_path / "report.html")
    assert page.each(".track .cases a") == list(table)
    page.click(".track summary")
    page.click(".track details a:last-child")
    assert selected(page) == ("case11", NEW)


@pytest.mark.parametrize("name", ["go", "no-go", "incomplete", "bisection", "flaky"])
def test_nothing_is_cut_off_on_a_phone(page, pages, name):
    page.open(pages[name], width=390, height=800)
    assert set(page.each(".plain tbody td:not(:empty), .histogram rect, .release, .copy", IS_ACROSS)) == {
        True
    }
    assert page.value("document.documentElement.scrollWidth") <= 390
    assert page.value(LOWEST_CONTRAST) >= 4.5


def test_paper_has_every_result_and_shows_failures_by_ink(page, tmp_path):
    sound = {f"ort@1.{minor}.0": RIGHT for minor in range(35)}
    table = {f"case{number:02}": sound | {"ort@1.34.0": WRONG} for number in range(40)}
    write_files(document(run_of(tmp_path, table)), html=tmp_path / "report.html")
    page.open(tmp_path / "report.html", "dark")
    page.as_printed()
    assert page.each("#paper .mark", IS_ACROSS) == [True] * 35 * 40
    ink = "(({ color, borderTopWidth }) => `${color} ${borderTopWidth}`)(getComputedStyle(e))"
    assert page.each("#paper .bad", ink) == ["rgb(0, 0, 0) 3px"] * 40
    assert page.each("details", "e.open") == [True, True]


def test_a_click_shows_the_detail_and_gives_it_an_address(page, pages):
    page.open(pages["no-go"], width=1366, height=768)
    page.click("#at-0-3")
    assert selected(page) == ("encoder", f"{NEW}/arm64")
    assert page.each("#grid, #detail h3, #detail .step", IS_ABOVE_THE_FOLD) == [True] * 4
    page.press("ArrowDown")
    chosen = selected(page)
    page.reload()
    assert selected(page) == chosen != ("encoder", f"{NEW}/arm64")
    page.open(pages["no-go"], width=1366, height=768, address=page.value("location.hash"))
    assert selected(page) == chosen
    assert page.each("#detail h3", IS_ABOVE_THE_FOLD) == [True]
    page.open(pages["no-go"], address="#case=absent&cell=ort")
    assert page.each("#no-such-result", IS_ABOVE_THE_FOLD + " && !e.hidden") == [True]


@pytest.mark.parametrize("first", [["run", "--golden"], ["explain", "--steps", "optimizer", "--good"]])
def test_the_offered_command_gives_the_same_result(page, tmp_path, first):
    name = "it's a $MODEL.onnx"
    shutil.copy(CASES / "pad-avgpool/model.onnx", tmp_path / name)
    flags = ["--seed", "7", "--atol", "0.01", "--html", "report.html"]
    _, answer = ask(*first, OLD, name, "--on", NEW, *flags, cwd=tmp_path)
    (result,) = answer.get("results", [answer])
    page.open(tmp_path / "report.html")
    _, *words = shlex.split(page.each("#detail .command")[0])
    assert words[words.index("--golden") + 1] == OLD
    code, explained = ask(*words, "--steps", "optimizer", cwd=tmp_path)
    assert (code, explained["status"]) == (1, "mismatch")
    assert explained["detail"] == result["detail"]


@pytest.mark.parametrize(("width", "scheme"), [(1366, "light"), (390, "dark")])
def test_each_measure_is_plotted_with_its_intervals(page, tmp_path, empty_cache, width, scheme):
    found, _ = bisected(dict.fromkeys(between("1.22.2", "1.24.0"), comparison(latency=(4, 6))))
    run = run_of(tmp_path, {"case": {OLD: RIGHT}})
    write_files(bisection.document(found, run), html=tmp_path / "report.html")
    page.open(tmp_path / "report.html", scheme, width)
    assert [title.partition(",")[0] for title in page.each(".plot figcaption")] == [
        "Latency",
        "Load",
        "Memory",
    ]
    assert page.each(".point.bad text") == ["1.22.2", "1.23.0", "1.24.0"]
    box = "e.getBoundingClientRect().toJSON()"
    limit = page.each(".limit", box)[0]
    bars = page.each(".point.bad .bar", box)
    assert all(bar["height"] > 10 and bar["bottom"] < limit["top"] for bar in bars)
    labels = page.each(".plot:first-child .point text", box)
    assert all(left["right"] <= right["left"] + 1 for left, right in pairwise(labels))
    assert all(page.each(".plot text", IS_ACROSS)) and page.value(LOWEST_CONTRAST) >= 4.5
