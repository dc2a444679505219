"""A pattern after `--inputs` that the shell has already expanded."""

from collections.abc import Sequence
from pathlib import Path

_FLAG = "--inputs"


def repeat_inputs_flag(words: Sequence[str]) -> list[str]:
    """Turn `--inputs a.npz b.npz` into `--inputs a.npz --inputs b.npz`. A case that follows stays a case."""
    rewritten = []
    position = 0
    while position < len(words):
        if words[position] != _FLAG or position + 1 == len(words):
            rewritten.append(words[position])
            position += 1
            continue
        files = _expansion(words[position + 1 :])
        for file in _without_litter(files):
            rewritten += [_FLAG, file]
        position += 1 + len(files)
    return rewritten


def _expansion(words: Sequence[str]) -> list[str]:
    """Return the first word, and those right after it that the same pattern can have given."""
    first, *following = words
    files = [first]
    for word in following:
        if word.startswith("-") or not _is_input_like(Path(word), Path(first)):
            break
        files.append(word)
    return files


def _is_input_like(path: Path, first: Path) -> bool:
    from onnx_matrix.cases.discovery import names_a_case

    is_beside = path.parent == first.parent != Path()
    is_alike = is_beside or path.suffix.lower() == first.suffix.lower()
    if not is_alike or path.suffix.lower() in (".yaml", ".yml"):
        return False
    return first.exists() and path.exists() and not names_a_case(path)


def _without_litter(files: list[str]) -> list[str]:
    from onnx_matrix.cases.files.file_kinds import is_litter

    return [file for file in files if not is_litter(Path(file))] or files
