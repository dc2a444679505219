from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from onnx_matrix.printable import legible
from onnx_matrix.reports.answers.run import document
from onnx_matrix.reports.formats import markdown
from support.reported import HOSTILE, SPELT_OUT, hostile_run

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


PIECES = [*"\\`*_[]<>&|~#!@$:-+=.()1a \n", "```", "<b>", "&amp;", "www.", "\x00"]


def test_markdown_keeps_hostile_names_and_logs_as_text(tmp_path):
    tokens = GITHUB.parse(markdown.render(document(hostile_run(tmp_path))).encode().decode())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    markup = {token.content.strip() for token in tokens if token.type == "html_block"}
    assert markup == {"<details><summary>Log</summary>", "</details>"}
    shown = "".join(child.content for child in inline)
    assert all(f": {name} on ort@1.19.2" in shown for name in (*HOSTILE, SPELT_OUT))
    assert not any("@" in child.content for child in inline if child.type == "text")
    assert "\n".join([*HOSTILE, SPELT_OUT, ""]) in [
        token.content for token in tokens if token.type == "fence"
    ]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example("1) a")
@example("@\\|`")
@example("@a @b")
@example("```@")
def test_any_text_is_shown_as_written_in_a_paragraph_and_in_a_table(plain):
    wanted = " ".join(legible(plain).split())
    paragraph = GITHUB.parse(f"{markdown.text(plain)}")
    cell = GITHUB.parse(f"| {markdown.text(plain, in_table=True)} | b |\n| --- | --- |")
    kinds = ["paragraph_open", "inline", "paragraph_close"] if wanted else []
    assert [token.type for token in paragraph] == kinds
    for tokens in filter(None, (paragraph, cell)):
        children = next(token for token in tokens if token.type == "inline").children
        assert {child.type for child in children} <= {"text", "code_inline"}
        assert "".join(child.content for child in children) == wanted
    assert cell[0].type == "table_open"
