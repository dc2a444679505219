"""From a model file, or a model in memory, to a `Model` that runtimes can open."""

import shutil
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import external_files
from onnx_matrix.cases.case import Model
from onnx_matrix.cases.digests import model_digest
from onnx_matrix.cases.files import file_kinds, model_files
from onnx_matrix.graph import random_nodes, sums, tails
from onnx_matrix.graph.ports import port_of
from onnx_matrix.graph.proto import all_graphs, all_nodes, all_tensors, pb, weights
from onnx_matrix.graph.traits import output_ports


def parse(path: Path) -> "pb.ModelProto":
    """The model without its external data."""
    return model_files.parse(path)[0]


def read(path: Path) -> tuple[Model, "pb.ModelProto"]:
    """Read a model. If it has random nodes without a seed, return a copy in which they have one.

    A .ort file is left as it is, since only that file shows what users run.
    """
    file_kinds.require_text(path.absolute())
    proto, data = model_files.parse(path)
    model = _runnable(path, proto, data)
    if not model.is_ort_file and random_nodes.may_draw(model.ops) and random_nodes.add_seeds(proto):
        model = replace(write_runnable(proto, model), unseeded_digest=model.digest)
    return with_traits(model, proto), proto


def write(proto: "pb.ModelProto", beside: Model | None = None) -> Model:
    """Save a model that was built or edited in memory. Its external data is that of `beside`."""
    return with_traits(write_runnable(proto, beside), proto)


def write_runnable(proto: "pb.ModelProto", beside: Model | None = None) -> Model:
    """Like `write`, but quicker, as it leaves out `with_traits`."""
    folder = storage.scratch_path()
    folder.mkdir()
    if beside and beside.external:
        mentioned = {entry.value for tensor in all_tensors(proto) for entry in tensor.external_data}
        used = tuple(name for name in beside.external if name in mentioned)
        external_files.copy(Path(beside.path).parent, used, folder)
    file_kinds.require_text(folder)
    data = proto.SerializeToString()
    (folder / "model.onnx").write_bytes(data)
    return _runnable(folder / "model.onnx", proto, data)


def with_traits(model: Model, proto: "pb.ModelProto") -> Model:
    """Add what each output is computed through, which judging needs and running does not."""
    outputs = list(output_ports(proto))
    if not tails.SATURATING.isdisjoint(model.ops):
        for place, floor in enumerate(tails.output_floors(proto)):
            outputs[place] = replace(outputs[place], floor=floor)
    in_float16 = [place for place, port in enumerate(outputs) if port.precision == "float16"]
    if in_float16 and not sums.SUMMING.isdisjoint(model.ops):
        longest = sums.longest_sums(proto)
        for place in in_float16:
            outputs[place] = replace(outputs[place], longest_sum=longest[place])
    return replace(model, outputs=tuple(outputs))


def _runnable(path: Path, proto: "pb.ModelProto", data: bytes) -> Model:
    """Describe a model, without its outputs' traits. `proto` and `data` are one reading of the file."""
    external = external_files.checked_names(proto, path)
    digest = model_digest(path, external, data)
    size = len(data) + external_files.total_size(path.parent, external)
    if file_kinds.starts_as_ort_file(data):
        if path.suffix != file_kinds.ORT_SUFFIX:
            path = _make_plain_copy(data, path.parent, external, digest, "model.ort")
    elif path.suffix.lower() != ".onnx" or external_files.needs_plain_copy(path, external):
        path = _make_plain_copy(data, path.parent, external, digest, "model.onnx")
    defaults = weights(proto.graph)
    ops = tuple(sorted({node.op_type for node in all_nodes(proto)}))
    return Model(
        path=str(path.absolute()),
        digest=digest,
        size=size,
        inputs=tuple(port_of(entry, has_default=entry.name in defaults) for entry in proto.graph.input),
        outputs=tuple(map(port_of, proto.graph.output)),
        external=external,
        ops=ops,
        nodes=len(proto.graph.node),
        sparse=any(graph.sparse_initializer for graph in all_graphs(proto)),
        random_nodes=random_nodes.seeded_nodes(proto) if random_nodes.may_draw(ops) else (),
    )


def _make_plain_copy(
    data: bytes, source: Path, external: tuple[str, ...], digest: str, file_name: str
) -> Path:
    """Copy a model for runtimes, which go by the suffix and refuse external data behind a symlink."""
    # With the stamps in its name, a copy that was made while the weights were being replaced is not reused.
    stamps = [storage.stamp(source / name) for name in external]
    folder = storage.scratch() / storage.digest(digest, stamps)
    if not folder.exists():
        draft = storage.scratch_path()
        draft.mkdir()
        (draft / file_name).write_bytes(data)
        external_files.copy(source, external, draft)
        try:
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft)  # another thread was first
    return folder / file_name
