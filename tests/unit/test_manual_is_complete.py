"""The manual names what the product has, and its links lead somewhere."""

import re

import pytest

from onnx_matrix import cli
from support import ROOT

COMMANDS = (ROOT / "docs/commands.md").read_text()


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_command_and_flag_is_in_the_reference(name):
    command = cli.root.get_command(None, name)
    flags = [parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")]
    assert [word for word in (name, *flags) if not re.search(rf"`{word}[` ]", COMMANDS)] == []


def test_every_environment_variable_is_in_the_reference():
    source = "".join(file.read_text() for file in (ROOT / "runner").rglob("*.py"))
    assert {name for name in re.findall(r"ONNX_MATRIX_[A-Z_]+", source) if name not in COMMANDS} == set()


def test_links_lead_to_files_and_the_readme_lists_every_page():
    pages = list((ROOT / "docs").glob("*.md"))
    for page in (ROOT / "README.md", *pages):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in pages if f"docs/{page.name}" not in readme] == []
