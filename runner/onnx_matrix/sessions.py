"""nox sessions for a matrix. Each runs the command line, so that both give the same result."""

import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from onnx_matrix.errors import MatrixError

if TYPE_CHECKING:
    import nox


def add_sessions(path: str | os.PathLike[str] = "matrix.yaml") -> None:
    """Give the noxfile that calls this the sessions `matrix`, `cell(...)`, `collect` and `qualify`."""
    import nox

    file = os.fspath(path)

    @nox.session(python=False)
    def matrix(session: nox.Session) -> None:
        """Install, run and judge every cell, in parallel. Arguments after -- go to `onnx-matrix run`."""
        _command(session, "run", *_with_matrix(file, session.posargs))

    @nox.session(python=False, default=False)
    @nox.parametrize("name", [nox.param(name, id=name) for name in _cell_names(file)])
    def cell(session: nox.Session, name: str) -> None:
        """Install and run one cell, and store its outcomes."""
        _command(session, "run", file, "--cell", name, *session.posargs)

    @nox.session(python=False, default=False)
    def collect(session: nox.Session) -> None:
        """Judge what the cell sessions stored."""
        _command(session, "collect", *session.posargs)

    @nox.session(python=False, default=False)
    def qualify(session: nox.Session) -> None:
        """Decide on a move to another release, as in `nox -s qualify -- --from CELL --to CELLS`."""
        _command(session, "qualify", *_with_matrix(file, session.posargs))


def _with_matrix(file: str, words: list[str]) -> list[str]:
    """Put the noxfile's matrix before the user's arguments, unless they name another."""
    if any(word.lower().endswith((".yaml", ".yml")) for word in words):
        return words
    return [file, *words]


def _cell_names(file: str) -> list[str]:
    from onnx_matrix.collector import releases
    from onnx_matrix.matrix import reader

    # nox prints every library's debug messages, and these would precede each session.
    disabled_before = logging.root.manager.disable
    logging.disable(logging.INFO)
    try:
        return [str(cell) for cell in reader.read(Path(file), releases.catalogue()).cells] or ["none"]
    except MatrixError:
        # The noxfile's other sessions must still work. This one reports the mistake when it is run.
        return ["unreadable-matrix"]
    finally:
        logging.disable(disabled_before)


def _command(session: "nox.Session", *words: str) -> None:
    home = Path(__file__).parents[1]
    in_checkout = (home.parent / "pyproject.toml").exists()
    search = os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))
    env = {"PYTHONPATH": search} if in_checkout else {}
    # -P keeps the user's own modules, such as a yaml.py beside the noxfile, from shadowing ours.
    command = [sys.executable, "-P", "-m", "onnx_matrix", *words]
    # nox would send progress to standard output, where --json must stand alone.
    session.run(*command, env=env, external=True, log=False, stderr=None, interrupt_timeout=2)
