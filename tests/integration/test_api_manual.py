import re
import shutil
import subprocess
import sys

from support import CASES, ROOT


def test_the_example_in_the_manual_runs(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    shutil.copytree(CASES, tmp_path / "cases")
    done = subprocess.run([sys.executable, "-c", example], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "pad-avgpool ort@1.20.1 mismatch" in done.stdout
