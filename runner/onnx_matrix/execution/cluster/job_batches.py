"""Requests in a form that names every file by its content, so that each file travels once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.execution.outcome import Limits, Request
from onnx_matrix.values import blob_names


@dataclass(frozen=True)
class JobBatch:
    requests: tuple[Request, ...]
    """Their paths are relative."""
    files: dict[str, str]
    """The hash of each relative path."""
    limits: Limits


def pack(requests: Sequence[Request], limits: Limits) -> tuple[JobBatch, dict[str, Path]]:
    """The parcel, and where each file or tensor that it needs lies here."""
    files: dict[str, str] = {}
    sources: dict[str, Path] = {}

    def add(path: Path, name: str | None = None) -> str:
        digest = files.get(name or "") or storage.file_digest(path)
        name = name or f"{digest}/{path.name}"
        files[name], sources[digest] = digest, path
        return name

    packed = []
    for request in requests:
        case, cell, model = request.case, request.cell, Path(request.case.model.path)
        for name in case.model.external:
            add(model.parent / name, f"{case.model.digest}/{name}")
        inputs = [data_set.inputs for data_set in case.data_sets]
        sources |= {name: storage.cached_blobs().checked_path(name) for name in blob_names(*inputs)}
        case = replace(
            case,
            model=replace(case.model, path=add(model, f"{case.model.digest}/model.onnx")),
            libraries=tuple(add(Path(library)) for library in case.libraries),
        )
        # No architecture means the client's, which need not be the worker's.
        cell = replace(cell, arch=cell.real_arch)
        if cell.build and cell.build.wheel:
            cell = replace(cell, build=replace(cell.build, wheel=add(Path(cell.build.wheel))))
        packed.append(replace(request, case=case, cell=cell))
    return JobBatch(tuple(packed), files, limits), sources


def unpack(parcel: JobBatch, home: Path) -> list[Request]:
    """Lay the files out under `home`, from the blobs that have arrived."""
    for name, digest in parcel.files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        if (home / name).exists() and storage.file_digest(home / name) != digest:
            (home / name).unlink()  # an earlier client's model was replaced while it was sent
        storage.link_or_copy(storage.cached_blobs().path(digest), home / name)
    requests = []
    for request in parcel.requests:
        case, cell = request.case, request.cell
        model = replace(case.model, path=str(home / case.model.path))
        case = replace(case, model=model, libraries=tuple(str(home / name) for name in case.libraries))
        if cell.build and cell.build.wheel:
            cell = replace(cell, build=replace(cell.build, wheel=str(home / cell.build.wheel)))
        requests.append(replace(request, case=case, cell=cell))
    return requests
