"""A golden recorded in a folder, to commit and reuse."""

import datetime
import hashlib
import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from onnx_matrix import __version__, storage
from onnx_matrix.cases import Case, DataSet, Generation, Rollout
from onnx_matrix.cell import OPEN_PREFIXES, Build, Cell
from onnx_matrix.errors import StoredFileError, UsageError, nearest
from onnx_matrix.judging import Golden, Witness, independence
from onnx_matrix.matrix import syntax
from onnx_matrix.matrix.choices import RECORDED_GOLDEN
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values, blob_names

_RECORD_AGAIN = "Record it again with `onnx-matrix golden`."
_RELEASE = re.compile(r"[0-9][0-9A-Za-z.+-]*")


class HeldInputs(Record):
    """What a golden keeps about generated inputs, whose tensors lie beside its outputs."""

    names: tuple[str, ...]
    """Of the data sets."""
    drafted: tuple[Values, ...]
    """The inputs before any trial run. They tell whether a later command asks for the same."""
    notes: tuple[str, ...]
    """How the inputs were chosen."""
    not_reached: tuple[str, ...] = ()


class Recording(Record):
    """A golden with what it was recorded for, and when."""

    case: str
    model: str
    """The digest of the model with its external data."""
    inputs: tuple[Values, ...]
    golden: Golden
    date: str
    made_by: str
    held: HeldInputs | None = None
    rollout: Rollout | None = None


def folder_name(case: str) -> str:
    """Return a name that is safe on every file system, and still tells cases apart."""
    safe = re.sub(r"[^\w.-]+", "_", case).strip(".")[:80]
    return safe if safe == case else _with_hash(safe, case)


def _with_hash(safe: str, case: str) -> str:
    return f"{safe}-{hashlib.sha256(case.encode(errors='replace')).hexdigest()[:8]}"


def _folder_of(root: Path, case: str) -> Path:
    """Return the folder of a case's golden: the one with a hash in its name if that exists."""
    hashed = root / _with_hash(folder_name(case), case)
    return hashed if hashed.is_dir() else root / folder_name(case)


def _folder_to_write(root: Path, case: str) -> Path:
    """Return the folder to record a case's golden in.

    A name that differs from another only in letter case gets a hash, as macOS and Windows would merge them.
    """
    name = folder_name(case)
    existing = os.listdir(root) if root.is_dir() else []
    if name not in existing and name.casefold() in map(str.casefold, existing):
        return root / _with_hash(name, case)
    return _folder_of(root, case)


def write(root: Path, case: Case, golden: Golden, draft: Case | None = None) -> Path:
    """Record the golden in the case's folder under `root`, and return that folder.

    Generated inputs are recorded too. `draft` is the case as it was before they were settled.
    """
    assert golden.witness
    folder = _folder_to_write(root, case.name)
    tensors = Blobs(folder / "tensors")
    names = _blob_names(golden)
    held = None
    if case.generated:
        held = _held_inputs(case, draft or case)
    if case.generated or case.rollout:
        names |= blob_names(*_inputs_of(case))
    for name in names:
        tensors.put_chunks(storage.read_chunks(storage.cached_blobs().checked_path(name)))
    today = datetime.date.today().isoformat()
    record = Recording(
        case.name, case.model.source_digest, _inputs_of(case), golden, today, __version__, held
    )
    storage.save(folder / RECORDED_GOLDEN, replace(record, rollout=case.rollout))
    # Git must not change line endings in a tensor that happens to look like text.
    storage.write_atomically(folder / ".gitattributes", b"tensors/* binary\n")
    for file in tensors.folder.glob("*"):
        if file.name not in names and re.fullmatch("[0-9a-f]{64}", file.name):
            file.unlink()  # a tensor of an earlier recording
    return folder


def _inputs_of(case: Case) -> tuple[Values, ...]:
    return tuple(case.all_inputs)


def _held_inputs(case: Case, draft: Case) -> HeldInputs:
    names = tuple(data_set.name for data_set in case.data_sets)
    notes = tuple(note for note in case.notes if note not in draft.notes)
    return HeldInputs(names, _inputs_of(draft), notes, case.not_reached)


def _blob_names(golden: Golden) -> set[str]:
    names = set()
    for side in golden.sides:
        names |= blob_names(*side.runs)
    return names


def with_held_inputs(root: Path, draft: Case, asked: Generation | None) -> Case:
    """Return a case with generated inputs on those that its golden holds.

    It is left as it is where the golden holds none, or where the user `asked` for others.
    `read` then accepts it only if its inputs are the recorded ones.
    """
    from onnx_matrix.cases.loader import with_data_sets
    from onnx_matrix.cases.reach import hiding_places

    folder, record = _load(root, draft)
    held = record.held
    drafted = held.drafted if held else record.inputs
    if len(drafted) == 1 and not (asked and asked.is_count_given):
        draft = with_data_sets(draft, draft.data_sets[:1], storage.cached_blobs())
    if held is None:
        return replace(draft, not_reached=hiding_places.unmeasured(draft.model))
    if asked and held.drafted != _inputs_of(draft):
        return draft
    if not record.inputs or len(held.names) != len(record.inputs):
        raise StoredFileError(f"{folder / RECORDED_GOLDEN} lacks inputs.", _RECORD_AGAIN)
    for name in blob_names(*record.inputs):
        _copy_to_cache(folder, name)
    data_sets = tuple(map(DataSet, held.names, record.inputs))
    case = with_data_sets(draft, data_sets, storage.cached_blobs())
    return replace(case, notes=(*case.notes, *held.notes), not_reached=held.not_reached)


def with_held_tokens(root: Path, case: Case) -> Case:
    """Return a rollout with the tokens that were chosen when its golden was recorded."""
    folder, record = _load(root, case)
    data_sets = list(case.data_sets)
    for step, (data_set, held) in enumerate(zip(case.data_sets, record.inputs, strict=False)):
        tokens = {name: held[name] for name, value in data_set.inputs.items() if value.kind == "chosen"}
        for name in blob_names(tokens):
            _copy_to_cache(folder, name)
        data_sets[step] = replace(data_set, inputs=data_set.inputs | tokens)
    return replace(case, data_sets=tuple(data_sets))


def _load(root: Path, case: Case) -> tuple[Path, Recording]:
    """Return the folder and the record of the case's golden, and refuse one of another model."""
    folder = root if (root / RECORDED_GOLDEN).is_file() else _folder_of(root, case.name)
    if not (folder / RECORDED_GOLDEN).is_file():
        recorded_cases = [path.parent.name for path in root.glob(f"*/{RECORDED_GOLDEN}")]
        remedy = f"{nearest(case.name, recorded_cases)} {_RECORD_AGAIN}"
        raise StoredFileError(f"{root} has no golden for '{case.name}'.", remedy)
    record = storage.load(folder / RECORDED_GOLDEN, Recording)
    if record.model != case.model.source_digest:
        raise StoredFileError(f"The model has changed since {folder} was recorded.", _RECORD_AGAIN)
    if record.rollout != case.rollout:
        made_for = "without a rollout"
        if record.rollout:
            made_for = f"for a rollout of {record.rollout.steps:,} steps, with the feed that it had then"
        raise StoredFileError(f"{folder} was recorded {made_for}.", f"Ask for the same. Or: {_RECORD_AGAIN}")
    return folder, record


def read(root: Path, case: Case, builds: Collection[Build] = ()) -> Golden:
    """Return the case's recorded golden, once it is shown to be whole and made for this model and inputs.

    Checks run a golden's cell again, so it keeps only one that is a release or one of the user's `builds`.
    """
    folder, record = _load(root, case)
    if record.inputs != _inputs_of(case):
        raise StoredFileError(f"The inputs are not those that {folder} was recorded with.", _RECORD_AGAIN)
    is_whole = all(len(side.outputs) == len(record.inputs) for side in record.golden.sides)
    if record.golden.witness is None or not is_whole:
        raise StoredFileError(f"{folder / RECORDED_GOLDEN} lacks outputs.", _RECORD_AGAIN)
    for name in _blob_names(record.golden):
        _copy_to_cache(folder, name)
    description = f"Recorded on {record.date}: {record.golden.description}"
    warnings = record.golden.warnings
    is_random = case.model.random_nodes and any(port.random for port in case.model.outputs)
    if is_random and not record.golden.witness.generator:
        warnings += (f"The golden's random outputs were recorded without seeds. {_RECORD_AGAIN}",)
    # Run again, even the cell that made the record is a real check.
    return replace(
        record.golden,
        origin="recorded",
        description=description,
        witness=_with_trusted_cell(record.golden.witness, builds),
        rival=_with_trusted_cell(record.golden.rival, builds),
        itself=None,
        drawn_by=None,
        unwitnessed=independence.unwitnessed_part(record.golden),
        warnings=warnings,
    )


def _with_trusted_cell(side: Witness | None, builds: Collection[Build]) -> Witness | None:
    if side is None or side.cell is None or _is_trusted(side.cell, builds):
        return side
    return replace(side, cell=None)


def _is_trusted(cell: Cell, builds: Collection[Build]) -> bool:
    """Whether running the cell runs no code that only the record names, as a wheel or LD_PRELOAD would."""
    if any(key.startswith(OPEN_PREFIXES) for key, _ in cell.options):
        return False
    try:
        is_well_formed = syntax.parse(str(cell)) == replace(cell, build=None)
    except UsageError:
        return False
    if cell.build:
        return is_well_formed and cell.build in builds
    return is_well_formed and bool(_RELEASE.fullmatch(cell.version))


def _copy_to_cache(folder: Path, name: str) -> None:
    """Copy a recorded tensor, whose name is its digest, and refuse one that is missing or has changed."""
    file = folder / "tensors" / name
    if not file.is_file() or storage.cached_blobs().put_chunks(storage.read_chunks(file)) != name:
        raise StoredFileError(f"{file} is missing or has changed.", _RECORD_AGAIN)
