"""The manual names what the product has, and its links lead somewhere."""

import re
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from onnx_matrix import cli
from support import ROOT

COMMANDS = (ROOT / "docs/commands.md").read_text()
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "cases/README.md", *MANUAL]
MARKDOWN = MarkdownIt("commonmark").enable("table")


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_command_and_flag_is_in_the_reference(name):
    command = cli.root.get_command(None, name)
    flags = [parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")]
    assert [word for word in (name, *flags) if not re.search(rf"`{word}[` ]", COMMANDS)] == []


def source_code() -> str:
    return "".join(file.read_text(encoding="utf-8") for file in (ROOT / "runner").rglob("*.py"))


def test_every_environment_variable_is_in_the_reference():
    variables = set(re.findall(r"ONNX_MATRIX_[A-Z_]+", source_code()))
    assert {name for name in variables if name not in COMMANDS} == set()


def local_links(page: Path) -> list[str]:
    """The targets of the page's links and images, except those on the web."""
    targets = re.findall(r'(?:href|src)="([^"]*)"', MARKDOWN.render(page.read_text(encoding="utf-8")))
    return [target for target in targets if not target.startswith(("http:", "https:"))]


def anchors(page: Path) -> list[str]:
    """The anchors that GitHub gives the page's headings."""
    tokens = MARKDOWN.parse(page.read_text(encoding="utf-8"))
    headings = [text.content for opening, text in pairwise(tokens) if opening.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_files_and_headings(page):
    broken = []
    for link in local_links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    links = local_links(ROOT / "README.md")
    assert [page.name for page in MANUAL if f"docs/{page.name}" not in links] == []


def test_the_glossary_names_classes_that_exist():
    glossary = (ROOT / "docs/glossary.md").read_text()
    named = set(re.findall(r"\| `([A-Z]\w+)` \|$", glossary, re.MULTILINE))
    assert named
    assert named - set(re.findall(r"^class (\w+)", source_code(), re.MULTILINE)) == set()


@pytest.mark.parametrize("name", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_source_files_that_a_page_names_exist(name):
    paths = re.findall(r"`([a-z_/]+(?:\.py|/))`", (ROOT / name).read_text())
    assert paths
    folders = (ROOT, ROOT / "runner/onnx_matrix")
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []


def test_the_architecture_has_the_layers_that_are_enforced():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    enforced = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    rows = re.findall(r"^\| (`.+?`) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert [" | ".join(re.findall(r"`(\w+)", row)) for row in rows] == enforced
