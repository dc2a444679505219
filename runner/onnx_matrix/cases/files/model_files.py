"""Parsing a model file, binary or text, and saying what is wrong with one that is no whole model."""

from pathlib import Path

from google.protobuf.message import DecodeError

from onnx_matrix import storage
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.errors import ModelError
from onnx_matrix.graph.proto import all_nodes, nested_nodes, pb

_PROTOBUF_LIMIT = 2**31


def parse(path: Path) -> tuple["pb.ModelProto", bytes]:
    """The model without its external data, and its bytes in binary form. A .ort file's stay as they are."""
    try:
        if path.stat().st_size >= _PROTOBUF_LIMIT:
            with path.open("rb") as file:
                _refuse_other_formats(path, file.read(storage.CHUNK))
            raise ModelError(f"{path} is over protobuf's limit of 2 GiB.", "Save it with external data.")
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    file_kinds.refuse_lfs_pointer(path, data, ModelError)
    if file_kinds.starts_as_ort_file(data):
        from onnx_matrix.cases.files import ort_files

        return ort_files.graph_of(path, data), data
    _refuse_other_formats(path, data)
    if file_kinds.has_ort_suffix(path):
        remedy = "Convert the model again. If it is an ONNX model, end its name in .onnx."
        raise ModelError(f"{path} is not in ONNX Runtime's .ort format.", remedy)
    if text_format := _text_format(path):
        data = _text_to_binary(path, text_format)
    model = pb.ModelProto()
    try:
        model.ParseFromString(data)
    except DecodeError:
        raise _no_model_error(path) from None
    if missing := _missing_part(model):
        raise _no_model_error(path, f": it has no {missing}")
    return model, data


def _refuse_other_formats(path: Path, data: bytes) -> None:
    """Say what a sound file of another kind is, so that it is not called a damaged model."""
    archive = file_kinds.archive_format(data)
    suffix = path.suffix.lower()
    # numpy, PyTorch and Keras save zip files, and unpacking those would not help.
    if archive and suffix not in (*file_kinds.ARRAY_SUFFIXES, *file_kinds.FOREIGN_MODEL_SUFFIXES):
        raise ModelError(
            f"{path} is packed as a {archive} archive.", "Unpack it, and name the model or folder inside."
        )


def _no_model_error(path: Path, evidence: str = "") -> ModelError:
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


def _missing_part(model: "pb.ModelProto") -> str:
    """What a parsed model lacks that a whole one has; empty if nothing."""
    if not model.graph.output:
        return "graph with outputs"
    # The opsets come after the graph in the file, so a cut before any of them still parses.
    imported = {entry.domain or "ai.onnx" for entry in model.opset_import}
    used = {inner.domain or "ai.onnx" for node in model.graph.node for inner in nested_nodes(node)}
    if not imported and not used:
        used = {"ai.onnx"}
    if model.ir_version >= 3 and (missing := used - imported):
        return f"opset for the domain '{min(missing, key=str)}'"
    # protobuf hands over text that is not UTF-8 as bytes.
    names = [entry.name for entry in (*model.graph.input, *model.graph.output)]
    names += [node.op_type for node in all_nodes(model)]
    return "" if all(isinstance(name, str) for name in names) else "readable names"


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


def _text_to_binary(path: Path, text_format: str) -> bytes:
    import onnx
    from google.protobuf import json_format
    from google.protobuf.text_format import ParseError

    text = storage.read_text(path, storage.UNICODE)
    try:
        if text_format == "onnxtxt":
            model = onnx.parser.parse_model(text)  # as its serializer does, but without a warning
        else:
            model = onnx.serialization.registry.get(text_format).deserialize_proto(text, onnx.ModelProto())
    except (onnx.parser.ParseError, json_format.ParseError, ParseError, ValueError, RecursionError) as error:
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        one_line = " ".join(message.split())
        raise ModelError(
            f"{path} is not an ONNX model in the {text_format} format: {one_line[:300]}",
            "Mend that line, or name a model file.",
        ) from None
    return model.SerializeToString()
