import subprocess
import sys

import psutil
import pytest

from onnx_matrix import processes
from support.processes import has_ended, wait_for

# Starts a child in another process group, which shares its output, and prints the child's id.
PARENT = """
import subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True)
print(child.pid, flush=True)
time.sleep(60)
"""


def test_on_windows_the_whole_tree_is_ended(monkeypatch):
    process = processes.spawn([sys.executable, "-c", PARENT], stdout=subprocess.PIPE)
    child = psutil.Process(int(process.stdout.readline()))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        processes.kill(process)
    assert process.wait(30) != 0
    wait_for(lambda: has_ended(child))
    process.stdout.close()


@pytest.mark.skipif(sys.platform == "win32", reason="escapes from a process group of POSIX's")
def test_a_timeout_does_not_wait_for_a_process_that_escaped_the_kill():
    code, output = processes.call([sys.executable, "-c", PARENT], timeout=2)
    child = psutil.Process(int(output.split()[0]))
    survived = not has_ended(child)
    child.kill()
    assert code == 124 and survived
