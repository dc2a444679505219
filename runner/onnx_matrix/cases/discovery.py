"""From the paths and patterns that a user gives to cases with unique names. No model is parsed."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from onnx_matrix.cases.files import file_kinds
from onnx_matrix.errors import UsageError

DATA_SET = "test_data_set_"


def is_data_set(path: Path) -> bool:
    return path.name.lower().startswith(DATA_SET) and path.is_dir()


def model_in(folder: Path) -> Path | None:
    """The model of a case folder: `model.onnx`, or else the only model beside data sets.

    A .ort file counts only where there is no ONNX model.
    """
    for suffix in file_kinds.ONNX_SUFFIXES:
        if (folder / f"model{suffix}").is_file():
            return folder / f"model{suffix}"
    entries = file_kinds.entries(folder)
    models = [path for path in entries if file_kinds.is_model(path)]
    models = _prefer(models, lambda path: not file_kinds.has_ort_suffix(path))
    models = _prefer(models, _has_model_suffix)
    if any(map(is_data_set, entries)):
        models = _prefer(models, lambda path: path.stem.lower() == "model")
    else:
        models = [path for path in models if path.stem == "model" and not _has_onnx_suffix(path)]
    return models[0] if len(models) == 1 else None


def _prefer(paths: list[Path], is_preferred: Callable[[Path], bool]) -> list[Path]:
    """The preferred paths, or all of them if none is."""
    preferred = [path for path in paths if is_preferred(path)]
    return preferred if preferred else paths


def _has_model_suffix(path: Path) -> bool:
    return path.suffix.lower() in file_kinds.MODEL_SUFFIXES


def _has_onnx_suffix(path: Path) -> bool:
    return path.suffix.lower() in file_kinds.ONNX_SUFFIXES


def expand(pattern: str, base: Path) -> list[Path]:
    """The cases that a path or a glob names. A folder of cases stands for all of them."""
    return search(pattern, base)[0]


def search(pattern: str, base: Path) -> tuple[list[Path], list[Path]]:
    """The cases that a path or a glob names, and whatever else it covers, litter aside."""
    exact = base / os.path.expanduser(pattern)
    file_kinds.require_text(exact)
    if exact.is_file() or (exact.is_dir() and model_in(exact)):
        return [exact], []
    if exact.is_dir():
        covered = file_kinds.entries(exact)
        remedy = "A case is a model file, or a folder with model.onnx and test_data_set_0."
    elif glob.has_magic(pattern):
        matches = glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)
        covered = [base / match for match in sorted(matches) if not file_kinds.is_litter(Path(match))]
        remedy = f"Paths are relative to {base.absolute()}."
    else:
        raise UsageError(f"{exact} does not exist.", file_kinds.remedy_for_missing(exact))
    cases = _cases_among(covered)
    if not cases:
        raise UsageError(f"'{pattern}' names no case.", _advice_on(covered) or remedy)
    for path in cases:
        file_kinds.require_text(path)
    return cases, sorted(set(covered) - set(cases))


def search_words(words: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """`search` for each word of a command line, where the shell may have expanded a glob already."""
    given = {Path(word) for word in words}
    incidental = [word for word in words if _is_incidental(Path(word), given)]
    if len(incidental) == len(words):
        incidental = []  # each is refused for what it is
    cases: list[Path] = []
    others = [Path(word) for word in incidental if not file_kinds.is_litter(Path(word))]
    for word in words:
        if word not in incidental:
            its_cases, its_others = search(word, Path())
            cases += its_cases
            others += its_others
    return cases, others


def _is_incidental(path: Path, given: set[Path]) -> bool:
    """Whether it is no case, and is litter or came with everything else in its folder, as by `cases/*`."""
    if not path.exists() or names_a_case(path):
        return False
    if file_kinds.is_litter(path):
        return True
    siblings = [entry for entry in file_kinds.entries(path.parent) if entry.suffix not in (".yaml", ".yml")]
    return len(siblings) > 1 and given.issuperset(siblings) and not _data_sets_in(path)


def names_a_case(path: Path) -> bool:
    """Whether it is a model, a case folder or a folder of cases."""
    if not path.is_dir():
        return file_kinds.starts_as_model(path) or (
            _has_model_suffix(path) and not file_kinds.is_litter(path)
        )
    if "__MACOSX" in path.parts:
        return False
    return bool(model_in(path) or _cases_among(file_kinds.entries(path)))


def _data_sets_in(path: Path) -> list[Path]:
    return list(filter(is_data_set, path.iterdir())) if path.is_dir() else []


def _cases_among(paths: list[Path]) -> list[Path]:
    model_stems = {path.with_suffix("") for path in paths if _has_onnx_suffix(path)}
    cases = []
    for path in paths:
        if not path.is_dir():
            # net.json beside net.onnx is the same model written out to be read.
            is_copy = not _has_model_suffix(path) and path.with_suffix("") in model_stems
            if not is_copy and file_kinds.is_model(path):
                cases.append(path)
        elif model_in(path):
            cases.append(path)
        elif _data_sets_in(path):
            if any(map(file_kinds.is_model, file_kinds.entries(path))):
                raise UsageError(
                    f"{path} has data sets and several models.", "Call the one that they are for model.onnx."
                )
            raise UsageError(f"{path} has data sets and no model.", "Put model.onnx in it.")
    return cases


def _advice_on(paths: list[Path]) -> str:
    """A remedy where there is no case, and something that is nearly one."""
    for path in paths:
        if path.suffix.lower() in file_kinds.ARCHIVE_SUFFIXES:
            return f"{path} is an archive: unpack it."
    return ""


def unique_names(paths: list[Path], taken: Collection[str] = ()) -> list[str]:
    """Each path's last part, with as much of the rest as tells it from the others. None is in `taken`."""
    shortest = _shortest_names(paths)
    given = set(taken)
    reserved = {*taken, *shortest}
    names = []
    for plain in shortest:  # one model may be listed twice, with other inputs
        name = plain
        number = 1
        while name in given or (number > 1 and name in reserved):
            number += 1
            name = f"{plain}#{number}"
        file_kinds.require_text(name)
        given.add(name)
        names.append(name)
    return names


def _shortest_names(paths: list[Path]) -> list[str]:
    """For each path, the fewest last parts that no other path ends in. Equal paths get equal names."""
    all_parts = [_name_parts(path) for path in paths]
    _mark_conversions(paths, all_parts)
    endings = {parts: parts[-1:] for parts in all_parts}
    while True:
        counts = Counter(endings.values())
        clashing = [parts for parts, ending in endings.items() if counts[ending] > 1 and ending != parts]
        if not clashing:
            break
        for parts in clashing:
            length = len(endings[parts]) + 1
            endings[parts] = parts[-length:]
    return ["/".join(endings[parts]) for parts in all_parts]


def _mark_conversions(paths: list[Path], all_parts: list[tuple[str, ...]]) -> None:
    """Put the suffix back in the parts of each .ort file that would be named like the model beside it."""
    converted = [number for number, path in enumerate(paths) if file_kinds.has_ort_suffix(path)]
    if not converted:
        return
    others = {all_parts[number] for number in set(range(len(paths))).difference(converted)}
    for number in converted:
        if all_parts[number] in others:
            all_parts[number] = (*all_parts[number][:-1], paths[number].name)


def _name_parts(path: Path) -> tuple[str, ...]:
    """The parts of the absolute path, without its root and without a file's suffix."""
    absolute = Path(os.path.abspath(path))
    last = absolute.name if absolute.is_dir() else absolute.stem
    return (*absolute.parts[1:-1], last)
