import shlex

import pytest

from onnx_matrix.diagnosis import findings
from onnx_matrix.execution import Outcome
from onnx_matrix.reports.answers import explanation
from onnx_matrix.reports.answers.run import document
from support.browser import CHROMIUM, Browser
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
    assert page.each(".histogram title") == ["9 within the tolerance", "3 beyond the tolerance"]
    assert page.each(".map .beyond title") == [f"[{row}, 3]: 1 of 1 beyond" for row in range(3)]
    assert page.text("#detail .command") == "onnx-matrix run cases/drifts --on ort@1.19.2 --fresh"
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
    page.press("p", "Enter", "Tab", "Tab", "Enter")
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
    page.click("#timeline [data-case=known][data-cell='ort@1.20.1']")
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
        page.click(f"#failures li:nth-child({2 * number + 2}) button")
        assert selected(page) == (name, "ort@1.20.1")
        assert page.each("#detail .log") == ["\n".join(names)]
        assert shlex.split(page.each("#detail .command")[0])[2] == f"cases/{name}"
    assert page.value("[window.broken, document.images.length, document.scripts.length]") == [None, 0, 2]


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
