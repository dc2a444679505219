"""Every command in a `console` block of the manual runs, and exits as the page says.

There a command starts with `$ `, and ends with `# exits N` unless it exits 0. A block that
is opened with `title="FILE"` is written to that file.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import CASES, ROOT

BLOCK = re.compile(r"^```(\w*)(?: title=\"(.+)\")?\n((?s:.*?))^```$", re.MULTILINE)
PAGES = sorted(page.name for page in (ROOT / "docs").glob("*.md") if "```console" in page.read_text("utf-8"))


def commands(block):
    for line in re.findall(r"^\$ (.*)", block.replace("\\\n", " "), re.MULTILINE):
        stated = re.search(r"# exits (\d+)\s*$", line)
        yield line, int(stated[1]) if stated else 0


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_exit_as_stated(page, tmp_path):
    shutil.copytree(CASES, tmp_path / "cases")
    shutil.copy(ROOT / "matrix.yaml", tmp_path)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    here, count = tmp_path, 0
    for language, title, text in BLOCK.findall((ROOT / "docs" / page).read_text()):
        if title:
            (here / title).write_text(text)
        for line, code in commands(text) if language == "console" else ():
            if line.startswith("cd "):
                here = (here / line.removeprefix("cd ")).resolve(strict=True)
                continue
            process = subprocess.run(
                ["bash", "-o", "pipefail", "-c", line],
                cwd=here,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=900,
            )
            transcript = f"$ {line}\n{process.stdout}{process.stderr}"
            assert process.returncode == code, transcript
            # Python also exits 1 when it dies.
            assert "Traceback (most recent call last)" not in process.stderr, transcript
            print(transcript)
            count += 1
    assert count, f"{page} has no commands"
