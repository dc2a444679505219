"""What `bisect --speed` says, in each format."""

from xml.etree import ElementTree

from onnx_matrix.reports.answers import bisection
from onnx_matrix.reports.formats import junit, markdown, terminal
from onnx_matrix.reports.text import Screen
from support.slow_releases import CELLS, NO_RUN, bisected
from support.timings import WRONG, comparison


def test_every_format_has_the_ratios_and_the_doubts(empty_cache):
    timings = {
        "1.21.0": comparison(load=3),
        "1.22.0": comparison(latency=0.5),
        "1.22.2": comparison(load=(1.4, 1.6)),
    }
    found, _ = bisected(timings, {"1.22.0": WRONG}, CELLS[:9])
    document = bisection.document(found, NO_RUN)
    screen = " ".join(terminal.render(document.summary, Screen()).split())
    assert "first bad 1.21.0: 3.00x (3.00 to 3.00), from 500 ms to 1.5 s" in screen
    assert "1.22.0 no gain 0.50x 1.00x 1.00x WRONG" in screen
    page = markdown.render(document)
    assert "| 3.00x (3.00 to 3.00), worse |" in page
    for text in (screen, page):
        assert (
            "Wrong values, so never taken as good: 1.22.0." in text and "Unsettled in load: 1.22.2." in text
        )
    suite = ElementTree.fromstring(junit.render(document)).find("testsuite[@name='ort@1.21.0 speed']")
    assert [test.get("name") for test in suite.findall("testcase[failure]")] == ["case: load"]
