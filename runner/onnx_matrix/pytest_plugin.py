"""The hooks by which pytest finds matrix files. Every pytest run loads this, so it imports nothing more."""

import os
from pathlib import Path

import pytest

_SETTING = "onnx_matrix_files"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(_SETTING, "Matrix files of onnx-matrix. Each of their cells is a test.", type="paths")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collect a file that the setting lists, or a YAML file with `matrix` in its name that is an argument."""
    if file_path.suffix.lower() not in (".yaml", ".yml"):
        return None
    is_named = "matrix" in file_path.stem.lower() and parent.session.isinitpath(file_path)
    if is_named or file_path in _listed(parent.config):
        return _collector(file_path, parent)
    return None


@pytest.hookimpl(tryfirst=True)  # before -k and -m choose among the tests
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> None:
    """With no path among the arguments, add the listed files that lie outside `testpaths`, or are missing."""
    listed = _listed(config)
    if not listed or config.args_source == pytest.Config.ArgsSource.ARGS:
        return
    collected = {item.path for item in items}
    for path in listed:
        if path not in collected:
            items.extend(session.genitems(_collector(path, session)))


def _listed(config: pytest.Config) -> list[Path]:
    return [Path(os.path.abspath(path)) for path in config.getini(_SETTING)]


def _collector(path: Path, parent: pytest.Collector) -> pytest.Collector:
    from onnx_matrix.pytest_cells import MatrixFile

    return MatrixFile.from_parent(parent, path=path)
