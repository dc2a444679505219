# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "nox>=2025.5",
#   "charset-normalizer>=3.3",
#   "click>=8.2",
#   "docker>=7.2",
#   "filelock>=3.15",
#   "Jinja2>=3.1",
#   "ml_dtypes>=0.5",
#   "msgspec>=0.19",
#   "numpy>=1.26",
#   "onnx>=1.19",
#   "oslex>=2",
#   "packaging>=24",
#   "platformdirs>=4",
#   "protobuf>=4.25",
#   "psutil>=6",
#   "py-rattler>=0.15",
#   "pyarrow>=17",
#   "pydantic>=2.8",
#   "pypi-simple>=1.6",
#   "PyYAML>=6",
#   "requests>=2.32",
#   "rich>=13",
#   "safetensors>=0.5",
#   "tabulate>=0.9",
#   "uv>=0.8",
# ]
# ///
"""`nox -s matrix` runs matrix.yaml; `nox -l` lists the rest."""

import os
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "runner"))

from onnx_matrix import add_sessions

BIOME = "@biomejs/biome@2.6.12"

nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"

add_sessions("matrix.yaml")


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments after -- go to pytest, as in `nox -s tests -- tests/unit`."""
    session.install("-q", "-e", ".", "--group", "tests")
    # One more than CI's cores, since many tests wait for a download or a timeout.
    session.run("pytest", "-q", *(session.posargs or ["-n", "3", "--dist", "loadfile"]))


@nox.session(name="tests-windows", default=False, venv_backend="none")
def tests_windows(session: nox.Session) -> None:
    """Run the unit tests in a Windows Python under Wine. Arguments after -- go to pytest."""
    root = Path(__file__).absolute().parent
    sys.path.insert(0, str(root))
    from tests.windows import under_wine

    os.environ.setdefault("ONNX_MATRIX_CACHE", str(root / ".cache/tests"))  # where the tests keep Wine
    if obstacle := under_wine.obstacle():
        session.skip(obstacle.detail.rstrip("."))
    arguments = session.posargs or ["tests/unit", "-n", "2", "--dist", "loadfile"]
    if code := under_wine.run_pytest(session.cache_dir.absolute() / "windows", ["-q", *arguments]):
        session.error(f"pytest ended with code {code}")


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports, and the JavaScript."""
    session.install("-q", "-e", ".", "--group", "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")
    _lint_javascript(session)


def _lint_javascript(session: nox.Session) -> None:
    """Run Biome, with the Node.js that an ort-web cell would get."""
    from onnx_matrix.packages.npm import node

    runner = node.install(session.log)
    command = [runner.npm, "exec", "--yes", "--ignore-scripts", "--", BIOME, "ci", "--error-on-warnings"]
    session.run(*command, env={"PATH": node.path_with(runner)}, external=True)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Time onnx-matrix beside the floor and the peer. Arguments after -- choose among the parts."""
    session.install("-q", "--compile-bytecode", "-e", ".", "--group", "bench")
    session.run("python", "benchmarks/bench.py", *session.posargs)
