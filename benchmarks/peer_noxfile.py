"""The same matrix as it is written without onnx-matrix: nox with uv, and Polygraphy for each case."""

import os
from pathlib import Path

import nox


@nox.session(venv_backend="uv", reuse_venv=True)
@nox.parametrize("release", os.environ["RELEASES"].split())
def check(session: nox.Session, release: str) -> None:
    numpy = "numpy<2" if tuple(map(int, release.split("."))) < (1, 19) else "numpy"
    session.install("--compile-bytecode", f"onnxruntime=={release}", numpy, "polygraphy")
    for case in sorted(Path(os.environ["CASES"]).iterdir())[: int(os.environ["COUNT"])]:
        files = ("--load-inputs", case / "inputs.json", "--load-outputs", case / "outputs.json")
        limits = ("--atol", "1e-5", "--rtol", "1e-4")
        session.run("polygraphy", "run", case / "model.onnx", "--onnxrt", *files, *limits, silent=True)
