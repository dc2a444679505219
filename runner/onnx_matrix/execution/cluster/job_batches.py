"""Requests in a form that names every file by its content, so that each file travels once."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import field

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.execution.outcome import Limits, Request
from onnx_matrix.record import Record
from onnx_matrix.values import blob_names


class JobBatch(Record):
    requests: tuple[Request, ...]
    """Their paths are relative."""
    files: dict[str, str]
    """The hash of each relative path."""
    limits: Limits
    packs: dict[str, bytes] = field(default_factory=dict)
    """By relative path, the content of each pack of models. It is needed once, so it is no blob."""


def pack(requests: Sequence[Request], limits: Limits) -> tuple[JobBatch, dict[str, Path]]:
    """Return the batch, and by its hash where each file or tensor that it needs lies on this machine."""
    packer = _Packer()
    packed = tuple(packer.pack(request) for request in requests)
    return JobBatch(packed, packer.files, limits, packer.packs), packer.sources


class _Packer:
    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self.sources: dict[str, Path] = {}
        self.packs: dict[str, bytes] = {}

    def pack(self, request: Request) -> Request:
        """Note the request's files, and return it with their relative paths."""
        # No system or architecture means the client's, which need not be the worker's.
        cell = replace(request.cell, os=request.cell.real_os, arch=request.cell.real_arch)
        if cell.build and cell.build.wheel:
            wheel = self._add_by_content(Path(cell.build.wheel))
            cell = replace(cell, build=replace(cell.build, wheel=wheel))
        pack_case = self._pack_batch if request.kind == "batch" else self._pack_case
        return replace(request, case=pack_case(request.case), cell=cell)

    def _pack_batch(self, case: Case) -> Case:
        name = f"{case.model.digest}.jsonl"
        self.packs[name] = Path(case.model.path).read_bytes()
        return replace(case, model=replace(case.model, path=name))

    def _pack_case(self, case: Case) -> Case:
        model = Path(case.model.path)
        model_name = f"{case.model.digest}/{case.model.file_name}"
        self._add(model_name, model)
        for name in case.model.external:
            self._add(f"{case.model.digest}/{name}", model.parent / name)
        for name in blob_names(*case.all_inputs):
            self.sources[name] = storage.cached_blobs().checked_path(name)
        libraries = tuple(self._add_by_content(Path(library)) for library in case.libraries)
        return replace(case, model=replace(case.model, path=model_name), libraries=libraries)

    def _add(self, name: str, path: Path) -> None:
        if name not in self.files:
            self.files[name] = storage.file_digest(path)
        self.sources[self.files[name]] = path

    def _add_by_content(self, path: Path) -> str:
        """Add a file in a folder that is named by its hash, and return that relative path."""
        digest = storage.file_digest(path)
        name = f"{digest}/{path.name}"
        self.files[name] = digest
        self.sources[digest] = path
        return name


def unpack(batch: JobBatch, folder: Path) -> list[Request]:
    """Lay the files out under `folder`, from the blobs that have arrived, and return the requests."""
    for name, digest in batch.files.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and storage.file_digest(target) != digest:
            target.unlink()  # an earlier client's model was replaced while it was sent
        storage.link_or_copy(storage.cached_blobs().path(digest), target)
    for name, content in batch.packs.items():
        storage.write_atomically(folder / name, content)
    return [_with_paths_under(request, folder) for request in batch.requests]


def remove_packs(batch: JobBatch, folder: Path) -> None:
    for name in batch.packs:
        (folder / name).unlink(missing_ok=True)


def _with_paths_under(request: Request, folder: Path) -> Request:
    case = request.case
    model = replace(case.model, path=str(folder / case.model.path))
    libraries = tuple(str(folder / name) for name in case.libraries)
    cell = request.cell
    if cell.build and cell.build.wheel:
        cell = replace(cell, build=replace(cell.build, wheel=str(folder / cell.build.wheel)))
    return replace(request, case=replace(case, model=model, libraries=libraries), cell=cell)
