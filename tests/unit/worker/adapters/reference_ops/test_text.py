import numpy as np
import pytest

from support.reference_nodes import MICROSOFT, assert_close, run_node


def tokens(texts, mark=0, mincharnum=1, **attributes):
    x = np.array(texts, object)
    return run_node(
        "Tokenizer", [x], MICROSOFT, mark=mark, mincharnum=mincharnum, pad_value="#", **attributes
    ).tolist()


def test_separators_and_padding_outside_the_marks():
    assert tokens(["a b,,cd", "e"], separators=[" ", "[,;]"]) == [["a", "b", "cd"], ["e", "#", "#"]]
    assert tokens([["a bc de", "fg"]], mark=1, mincharnum=2, separators=[" "]) == [
        [["\x02", "bc", "de", "\x03"], ["\x02", "fg", "\x03", "#"]]
    ]


@pytest.mark.parametrize(
    ("expression", "want"),
    [("[a-zA-Z0-9_]+", ["A", "caf", "x_1"]), (r"\b\w\w+\b", ["caf", "x_1"]), (r"\S{2,}", ["café,", "x_1"])],
)
def test_an_expression_has_ascii_classes(expression, want):
    assert tokens(["A café, x_1"], tokenexp=expression) == [want]


@pytest.mark.parametrize("mode", [{"tokenexp": "."}, {"separators": [""]}])
def test_characters(mode):
    assert tokens(["é\n"], **mode) == [["é", "\n"]]


def test_texts_without_a_token():
    assert tokens(["...", ""], tokenexp="[a-z]+") == [[], []]


@pytest.mark.parametrize("expression", ["a|ab", "a?(ab)?", "a+?", r"\pL+", "[[:alpha:]]+", "b*", "a$"])
def test_an_expression_that_python_might_match_otherwise_is_declined(expression):
    with pytest.raises(NotImplementedError):
        tokens(["ab"], tokenexp=expression)


def test_the_published_hashes():
    texts = np.array(["", "Hello, world!", "The quick brown fox jumps over the lazy dog"], object)
    assert run_node("MurmurHash3", [texts], MICROSOFT).tolist() == [0, 0xC0363E43, 0x2E4FF723]
    assert run_node("MurmurHash3", [np.uint32([0x87654321])], MICROSOFT, seed=0x5082EDEE).tolist() == [
        0x2362F9DE
    ]
    assert_close(run_node("MurmurHash3", [texts[1:2]], MICROSOFT, positive=0), [0xC0363E43 - 2**32], np.int32)
