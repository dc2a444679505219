"""Small shared libraries, compiled as a test needs them."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from support import CASES, read_case


def library(path, source):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source.encode(), check=True)
    return path


def case_that_runs(statements, folder):
    """A case whose custom-operator library runs this C inside the job, as a faulty kernel would."""
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "string", "unistd"))
    source = f"{headers}void *RegisterCustomOps(void *options, void *api) {{ {statements} return 0; }}"
    return replace(read_case(CASES / "pad-avgpool"), libraries=(str(library(folder / "libops.so", source)),))
