"""What a file in ONNX Runtime's .ort format holds, as the newest ONNX Runtime reads it.

Cells run the file itself. Its graph serves to generate inputs, to judge outputs and to explain a fault.
"""

import hashlib
from pathlib import Path

from google.protobuf import json_format

from onnx_matrix import platforms, processes, runtimes, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import ModelError, Unavailable
from onnx_matrix.graph.proto import all_graphs, all_nodes, pb
from onnx_matrix.platforms import Environment, variables

_SCRIPT = Path(__file__).with_name("ort_file_script.py")
_MAX_SECONDS = 300
_DAMAGED = "ORT model verification failed"


def graph_of(path: Path, data: bytes) -> "pb.ModelProto":
    """Return the model in `data`, which was read from `path`. ONNX Runtime is asked once in a command.

    Where it cannot open the file, as with a custom operator, the model has inputs, outputs and no nodes.
    """
    saved = storage.scratch() / f"{hashlib.sha256(data).hexdigest()}.graph"
    if not saved.exists():
        storage.write_atomically(saved, _read(path, data).SerializeToString())
    return pb.ModelProto.FromString(saved.read_bytes())


def _read(path: Path, data: bytes) -> "pb.ModelProto":
    environment = _newest_release(path)
    source = storage.scratch_path(".ort")
    target = source.with_suffix(".onnx")
    source.write_bytes(data)
    try:
        code, printed = _run_script(environment, "graph", source, target)
        if code == 0:
            return _tidied(pb.ModelProto.FromString(target.read_bytes()))
        if _DAMAGED in printed:
            raise ModelError(f"{path} is a truncated or damaged .ort file.", "Convert or download it again.")
        code, printed = _run_script(environment, "ports", source, target)
        if code == 0:
            return pb.ModelProto(graph=json_format.Parse(target.read_text(), pb.GraphProto()))
        last_line = printed.strip().rpartition("\n")[2] or f"it ended with code {code}"
        raise ModelError(f"ONNX Runtime cannot read {path}: {last_line}", "Convert the model again.")
    finally:
        source.unlink()
        target.unlink(missing_ok=True)


def _newest_release(path: Path) -> Environment:
    """Return the environment of the newest release, which the automatic golden uses too."""
    cell = Cell("ort", "latest", options=(("via", "native"),))
    target = runtimes.target_of(cell)
    releases = runtimes.source_of(cell).releases(runtimes.listed_packages(cell))
    regular = [release.version for release in releases if release.is_regular(target.system)]
    problem = f"Reading {path} needs ONNX Runtime on this machine"
    if not regular:
        raise ModelError(f"{problem}, and the index has no release for it.", "Run `onnx-matrix doctor`.")
    try:
        return platforms.prepare(runtimes.requirements_of(cell.at(regular[-1])), target, lambda line: None)
    except Unavailable as cause:
        raise ModelError(f"{problem}. {cause.detail}", "Run `onnx-matrix doctor`.") from None


def _run_script(environment: Environment, part: str, source: Path, target: Path) -> tuple[int, str]:
    arguments = [str(_SCRIPT), str(environment.site), part, str(source), str(target)]
    command = [environment.interpreter, "-I", "-S", *arguments]
    return processes.call(command, variables.for_process(environment), _MAX_SECONDS)


def _tidied(model: "pb.ModelProto") -> "pb.ModelProto":
    """Make a saved model valid: name its graphs, and drop the opsets that the runtime adds of itself."""
    for graph in all_graphs(model):
        graph.name = graph.name or "graph"
    used = {"", *(node.domain for node in all_nodes(model))}
    for entry in list(model.opset_import):
        if entry.domain not in used:
            model.opset_import.remove(entry)
    return model
