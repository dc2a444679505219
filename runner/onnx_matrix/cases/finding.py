"""From the paths and patterns that a user gives to cases with unique names. No model is opened."""

import glob
import os
from collections import Counter
from pathlib import Path

from onnx_matrix.errors import UsageError, nearest

MODEL_SUFFIXES = (".onnx", ".onnxtxt", ".onnxtext")


def model_in(folder: Path) -> Path | None:
    """The model of a case folder: `model.onnx`, or else the only model beside data sets."""
    for suffix in MODEL_SUFFIXES:
        if (folder / f"model{suffix}").is_file():
            return folder / f"model{suffix}"
    models = [file for file in folder.iterdir() if file.suffix.lower() in MODEL_SUFFIXES]
    return models[0] if len(models) == 1 and any(folder.glob("test_data_set_*")) else None


def expand(pattern: str, base: Path) -> list[Path]:
    """The cases that a path or a glob names. A folder of cases stands for all of them."""
    exact = base / os.path.expanduser(pattern)
    if exact.is_file():
        return [exact]
    if exact.is_dir():
        found = [exact] if model_in(exact) else _cases_among(sorted(exact.iterdir()))
        remedy = "A case is a model file, or a folder with model.onnx and test_data_set_0."
    elif glob.has_magic(pattern):
        matches = glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)
        found = _cases_among([base / match for match in sorted(matches)])
        remedy = f"Paths are relative to {base.absolute()}."
    else:
        beside = sorted(os.listdir(exact.parent)) if exact.parent.is_dir() else []
        raise UsageError(
            f"{exact} does not exist.", nearest(exact.name, beside) if beside else "Check the path."
        )
    if not found:
        raise UsageError(f"'{pattern}' names no case.", remedy)
    return found


def _cases_among(paths: list[Path]) -> list[Path]:
    for path in paths:
        if path.is_dir() and not model_in(path) and any(path.glob("test_data_set_*")):
            raise UsageError(f"{path} has data sets and no model.", "Put model.onnx in it.")
    return [
        path for path in paths if (model_in(path) if path.is_dir() else path.suffix.lower() in MODEL_SUFFIXES)
    ]


def unique_names(paths: list[Path]) -> list[str]:
    """Each path's last part, with as much of the rest as tells it from the others."""
    wholes = [Path(os.path.abspath(path)) for path in paths]
    parts = [(*whole.parts[1:-1], whole.name if whole.is_dir() else whole.stem) for whole in wholes]
    distinct = set(parts)
    depths = dict.fromkeys(distinct, 1)
    while True:
        counts = Counter(entry[-depths[entry] :] for entry in distinct)
        clashing = [e for e in distinct if counts[e[-depths[e] :]] > 1 and depths[e] < len(e)]
        if not clashing:
            break
        for entry in clashing:
            depths[entry] += 1
    seen: Counter[str] = Counter()
    names = []
    for entry in parts:  # one model may be listed twice, with other inputs
        name = "/".join(entry[-depths[entry] :])
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return names
