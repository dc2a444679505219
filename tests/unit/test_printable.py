import unicodedata

from onnx_matrix.printable import legible, spelt_out
from onnx_matrix.reports.text import Screen, clean

DIRECTING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


def test_no_control_character_or_change_of_direction_is_left():
    plane = map(chr, range(1 << 16))
    found = [
        character
        for character in plane
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(character) in DIRECTING
    ]
    text = "".join([*found, "\u200e\u200f\u061c"]).replace("\t", "").replace("\n", "")
    for make_safe in (legible, spelt_out, clean, Screen().safe, Screen(colour=True).safe):
        assert make_safe(text).isprintable()


def test_other_scripts_and_line_breaks_stay():
    text = "出力\t\u05e9\u05dd\n\u0645\u06cc\u200c\u062e"
    assert legible(text) == text


def test_a_page_keeps_only_its_own_colours():
    screen = Screen(colour=True)
    assert screen.safe(screen.paint("a\x1b[8m\x1b[2J", "red")) == "\x1b[31ma\\x1b[8m\\x1b[2J\x1b[0m"
    assert Screen().safe("\x1b[31m") == "\\x1b[31m"
