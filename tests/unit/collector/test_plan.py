import subprocess
import sys

# oslex chooses its shell as it is imported.
ON_WINDOWS = r"""
import sys
from onnx_matrix.collector.plan import Subject
sys.platform = "win32"
print(Subject(None, words=(r"cases\pad", r"my cases\pool")).command("run", "--on", "ort@1.20.1"))
"""


def test_a_command_is_quoted_for_the_hosts_shell():
    printed = subprocess.run([sys.executable, "-c", ON_WINDOWS], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == r'onnx-matrix run cases\pad "my cases\pool" --on ort@1.20.1'
