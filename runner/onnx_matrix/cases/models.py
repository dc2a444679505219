"""Reading a model file: its ports, its external data, and whether it is whole."""

import os
import shutil
import warnings
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from google.protobuf.message import DecodeError

from onnx_matrix import storage
from onnx_matrix.cases.case import Model
from onnx_matrix.cases.digests import model_digest
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.cases.files.pb_files import LFS_POINTER
from onnx_matrix.errors import ModelError
from onnx_matrix.graph import external_data
from onnx_matrix.graph.ports import port_of
from onnx_matrix.graph.proto import all_graphs, all_nodes, all_tensors, nested_nodes, pb, weights
from onnx_matrix.graph.traits import output_ports

_PROTOBUF_LIMIT = 2**31
_COPY_UP_TO = 1 << 30


def parse(path: Path) -> "pb.ModelProto":
    """The model without its external data."""
    return _parse(path)[0]


def _parse(path: Path) -> tuple["pb.ModelProto", bytes]:
    try:
        if path.stat().st_size >= _PROTOBUF_LIMIT:
            with path.open("rb") as file:
                _refuse_other_formats(path, file.read(storage.CHUNK))
            raise ModelError(f"{path} is over protobuf's limit of 2 GiB.", "Save it with external data.")
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    refuse_pointer(path, data)
    _refuse_other_formats(path, data)
    if text_format := _text_format(path):
        data = _from_text(path, text_format)
    model = pb.ModelProto()
    try:
        model.ParseFromString(data)
    except DecodeError:
        raise _no_model(path) from None
    if lacks := _lacking(model):
        raise _no_model(path, f": it has no {lacks}")
    return model, data


def _refuse_other_formats(path: Path, data: bytes) -> None:
    """Say what a sound file of another kind is, so that it is not called a damaged model."""
    if data[2:8] == b"\0\0ORTM":  # after a small offset; a producer's name can start at byte 4 too
        raise ModelError(
            f"{path} is in ONNX Runtime's own .ort format, which onnx-matrix does not read.",
            "Give the .onnx model that it was converted from.",
        )
    archive = file_kinds.archive_format(data)
    suffix = path.suffix.lower()
    # numpy, PyTorch and Keras save zip files, and unpacking those would not help.
    if archive and suffix not in (*file_kinds.ARRAY_SUFFIXES, *file_kinds.FOREIGN_MODEL_SUFFIXES):
        raise ModelError(
            f"{path} is packed as a {archive} archive.", "Unpack it, and name the model or folder inside."
        )


def _no_model(path: Path, evidence: str = "") -> ModelError:
    suffix = path.suffix.lower()
    if suffix in file_kinds.ARRAY_SUFFIXES:
        return ModelError(f"{path} is not an ONNX model.", "If it holds inputs, give it with --inputs.")
    if suffix in file_kinds.FOREIGN_MODEL_SUFFIXES:
        return ModelError(f"{path} is not an ONNX model.", "Export the model to ONNX, and name that file.")
    if file_kinds.is_litter(path):
        return ModelError(f"{path} is not an ONNX model.", "Name a model file or a case folder.")
    return ModelError(
        f"{path} is truncated or is not an ONNX model{evidence}.", "Export or download it again."
    )


def _lacking(model: "pb.ModelProto") -> str:
    """The opsets come after the graph in the file, so a cut before any of them still parses."""
    if not model.graph.output:
        return "graph with outputs"
    imported = {entry.domain or "ai.onnx" for entry in model.opset_import}
    used = {inner.domain or "ai.onnx" for node in model.graph.node for inner in nested_nodes(node)}
    missing = sorted(used - imported, key=str) or ([] if imported else ["ai.onnx"])
    if missing and model.ir_version >= 3:
        return f"opset for the domain '{missing[0]}'"
    # protobuf hands over text that is not UTF-8 as bytes.
    names = [entry.name for entry in (*model.graph.input, *model.graph.output)]
    names += [node.op_type for node in all_nodes(model)]
    return "" if all(isinstance(name, str) for name in names) else "readable names"


def refuse_pointer(path: Path, head: bytes) -> None:
    if head.startswith(LFS_POINTER):
        raise ModelError(f"{path} is a Git LFS pointer, not the file itself.", "Run `git lfs pull`.")


def _text_format(path: Path) -> str | None:
    """onnx's name for the text format that the suffix stands for; None for a binary file."""
    suffix = path.suffix.lower()
    if suffix == ".onnx":  # without the second that `import onnx` takes
        return None
    if suffix == ".txt":
        return "onnxtxt"
    from onnx.serialization import registry

    name = registry.get_format_from_file_extension(suffix)
    return None if name == "protobuf" else name


def _from_text(path: Path, text_format: str) -> bytes:
    import onnx
    from google.protobuf import json_format
    from google.protobuf.text_format import ParseError

    serializer = onnx.serialization.registry.get(text_format)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The onnxtxt format is experimental")
            model = serializer.deserialize_proto(storage.read_text(path, storage.UNICODE), onnx.ModelProto())
    except (onnx.parser.ParseError, json_format.ParseError, ParseError, ValueError, RecursionError) as error:
        said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise ModelError(
            f"{path} is not an ONNX model in the {text_format} format: {' '.join(said.split())[:300]}",
            "Mend that line, or name a model file.",
        ) from None
    return model.SerializeToString()


def read(path: Path) -> tuple[Model, "pb.ModelProto"]:
    model, proto = _read_runnable(path)
    return with_traits(model, proto), proto


def with_traits(model: Model, proto: "pb.ModelProto") -> Model:
    """With what each output is computed through, which judging needs and running does not."""
    return replace(model, outputs=output_ports(proto))


def _read_runnable(path: Path) -> tuple[Model, "pb.ModelProto"]:
    """Everything that the model records about its graph comes from one reading of the file."""
    file_kinds.require_text(path.absolute())
    proto, data = _parse(path)
    external = _external_files(proto, path)
    digest = model_digest(path, external, data)
    size = len(data) + sum((path.parent / name).stat().st_size for name in external)
    if path.suffix.lower() != ".onnx" or (external and _is_linked(path, external)):
        path = _staged(data, path.parent, external, digest)
    defaults = weights(proto.graph)
    model = Model(
        path=str(path.absolute()),
        digest=digest,
        size=size,
        inputs=tuple(port_of(entry, has_default=entry.name in defaults) for entry in proto.graph.input),
        outputs=tuple(map(port_of, proto.graph.output)),
        external=external,
        ops=tuple(sorted({node.op_type for node in all_nodes(proto)})),
        nodes=len(proto.graph.node),
        sparse=any(graph.sparse_initializer for graph in all_graphs(proto)),
    )
    return model, proto


def write(proto: "pb.ModelProto", beside: Model | None = None) -> Model:
    return with_traits(write_runnable(proto, beside), proto)


def write_runnable(proto: "pb.ModelProto", beside: Model | None = None) -> Model:
    """Make a model that was built or edited in memory runnable. Its external data is that of `beside`."""
    folder = storage.scratch_path()
    folder.mkdir()
    if beside and beside.external:
        used = {entry.value for tensor in all_tensors(proto) for entry in tensor.external_data}
        _bring(Path(beside.path).parent, tuple(name for name in beside.external if name in used), folder)
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    return _read_runnable(folder / "model.onnx")[0]


def _external_files(proto: "pb.ModelProto", path: Path) -> tuple[str, ...]:
    ends: dict[str, int] = {}
    for tensor in external_data.external_tensors(proto):
        try:
            extent = external_data.extent_of(tensor)
        except ValueError:
            raise ModelError(
                f"{path} gives '{tensor.name}' an impossible offset or length.", "Export it again."
            ) from None
        ends[extent.location] = max(ends.get(extent.location, 0), extent.offset + extent.size)
    for name, end in ends.items():
        _check_external(path, name, end)
    return tuple(sorted(ends))


def _check_external(path: Path, name: str, end: int) -> None:
    file = path.parent / name
    climbs = ".." in PureWindowsPath(name).parts or PureWindowsPath(name).anchor or PurePosixPath(name).anchor
    if not name or "\0" in name or climbs or not _stays_home(path, file):
        raise ModelError(
            f"{path} takes external data from '{name}', which is outside the model's folder.",
            "Put the data beside the model, and save the model with a relative location.",
        )
    if not os.path.isfile(file):
        raise ModelError(
            f"{path} needs the external data file '{name}', which is missing.", f"Put it at {file}."
        )
    try:
        with file.open("rb") as stream:
            refuse_pointer(file, stream.read(len(LFS_POINTER)))
    except OSError as error:
        raise ModelError(f"Cannot read {file}: {error.strerror}.", "Check its owner.") from None
    if file.stat().st_size < end:
        raise ModelError(
            f"{file} is truncated: it has {file.stat().st_size} bytes and the model reads up to {end}.",
            "Export or download it again.",
        )


def _stays_home(model: Path, file: Path) -> bool:
    real = Path(os.path.realpath(file))
    if real.is_relative_to(model.parent.resolve()) or (
        model.is_symlink() and real.parent == model.resolve().parent
    ):
        return True
    # A Hugging Face cache links each file of a snapshot into the folder of blobs beside the snapshots.
    stores = [up.parent / "blobs" for up in model.parent.resolve().parents if up.name == "snapshots"]
    return any(real.parent == store.resolve() for store in stores)


def _staged(data: bytes, source: Path, external: tuple[str, ...], digest: str) -> Path:
    """A plain copy for runtimes, which go by the suffix and refuse external data behind a symlink."""
    # With the stamps in its name, a copy that was made while the weights were being replaced is not reused.
    stamps = [storage.stamp(source / name) for name in external]
    folder = storage.scratch() / storage.digest(digest, stamps)
    if not folder.exists():
        draft = storage.scratch_path()
        draft.mkdir()
        (draft / "model.onnx").write_bytes(data)
        _bring(source, external, draft)
        try:
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft)  # another thread was first
    return folder / "model.onnx"


def _bring(source: Path, external: tuple[str, ...], target: Path) -> None:
    """A user's file is copied unless it is huge: while it has a second hard link, `onnx.load` refuses it."""
    is_huge = sum((source / name).stat().st_size for name in external) > _COPY_UP_TO
    may_link = is_huge or source.is_relative_to(storage.scratch())
    for name in external:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        bring = storage.link_or_copy if may_link else shutil.copyfile
        bring(Path(os.path.realpath(source / name)), target / name)


def _is_linked(model: Path, external: tuple[str, ...]) -> bool:
    """Whether runtimes would refuse the external data where it lies."""
    home, files = model.parent.resolve(), [model.parent / name for name in external]
    if model.is_symlink() or any(
        file.resolve() != home / name for file, name in zip(files, external, strict=True)
    ):
        return True
    stats = [file.stat() for file in files]
    return any(stat.st_nlink > 1 for stat in stats) and sum(stat.st_size for stat in stats) <= _COPY_UP_TO
