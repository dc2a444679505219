import shutil
import subprocess
import sys

from onnx_matrix.cell import Build, Cell
from onnx_matrix.collector.plan import Plan
from support.package_index import write_wheel

# oslex chooses its shell as it is imported.
ON_WINDOWS = r"""
import sys
from onnx_matrix.collector.plan import CaseSpec
sys.platform = "win32"
print(CaseSpec(None, words=(r"cases\pad", r"my cases\pool")).command("run", "--on", "ort@1.20.1"))
"""


def test_parts_belong_together_only_while_a_builds_index_has_the_same_wheels(tmp_path, empty_cache):
    def fingerprint(folder):
        build = Build("nightly", index=(tmp_path / folder).as_uri())
        return Plan((), (Cell("ort", "nightly", build=build),)).fingerprint()

    write_wheel(tmp_path / "here", "onnxruntime", "2.0", {"code.py": "yesterday"})
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    assert fingerprint("here") == fingerprint("there")
    write_wheel(tmp_path / "here", "onnxruntime", "2.0", {"code.py": "today"})
    assert fingerprint("here") != fingerprint("there")


def test_a_command_is_quoted_for_the_hosts_shell():
    printed = subprocess.run([sys.executable, "-c", ON_WINDOWS], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == r'onnx-matrix run cases\pad "my cases\pool" --on ort@1.20.1'
