"""The commented matrix.yaml that `init` writes for a model."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from onnx_matrix.cases import models
from onnx_matrix.cases.case import Model
from onnx_matrix.cases.discovery import model_in
from onnx_matrix.cases.files import layout, reader
from onnx_matrix.errors import ModelError
from onnx_matrix.graph.proto import pb
from onnx_matrix.values import is_float

# YAML refuses these in a file, or ends a line at them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_YAML_WORDS = {"false", "n", "no", "null", "off", "on", "true", "y", "yes"}
_MAX_PORTS = 12


def starter_matrix(model_path: Path | str, matrix_path: Path | str, inputs: Sequence[str] = ()) -> str:
    given = Path(model_path)
    home = Path(matrix_path).absolute().parent
    file = model_in(given) if given.is_dir() else given
    if file is None:
        raise ModelError(f"{given} holds no model.", "Name a model file.")
    model, proto = models.read(file)
    lines = [
        "# Check it with `onnx-matrix plan`, and run it with `onnx-matrix run`.",
        "# Paths are relative to this file.",
        "cases:",
        f"  - model: {_quote(_relative(given, home))}",
        *_ports(model),
    ]
    if inputs:
        lines.append(_given_inputs(model, inputs, home))
    elif not (given.is_dir() and layout.data_set_folders(given)):
        lines += _generation(model, proto)
    lines += _tolerance(model)
    lines += [
        "    # libraries: [libcustom_ops.so]   # custom operators",
        "",
        "# What counts as right. `auto` is a case's own expected outputs, or else ONNX's reference evaluator",
        "# checked against ONNX Runtime. It can also be a cell (ort@1.20.1) or another model file.",
        "golden: auto",
        "",
        "runtimes:",
        "  - name: onnxruntime",
        "    versions: [latest]    # add those that you ship: 1.20.1, or a range such as 1.18..1.20",
        "    platforms: [x86_64]   # also arm64, cuda and systems, as in linux/arm64 or windows",
        "    opt: [all]            # add disable to tell an optimizer's fault from a kernel's",
        "    threads: [1, 0]       # 0 is the runtime's own choice, as in a program that sets none",
        "",
        "# For `onnx-matrix qualify --from ort@1.20.1 --to ort@latest`, which prints waivers to add here.",
        "qualify:",
        "  strict: true   # whatever was not compared blocks, unless it is ignored, waived or optional",
    ]
    return "\n".join(lines) + "\n"


def _ports(model: Model) -> list[str]:
    required = [port for port in model.inputs if not port.has_default]
    lines = []
    for title, ports in (("Takes", required), ("Gives", model.outputs)):
        for port in ports[:_MAX_PORTS]:
            lines.append(_escape(f"    # {title} {port.name}: {port.describe()}"))
        if len(ports) > _MAX_PORTS:
            lines.append(f"    # and {len(ports) - _MAX_PORTS} more")
    return lines


def _given_inputs(model: Model, inputs: Sequence[str], home: Path) -> str:
    input_names = [port.name for port in model.inputs]
    entries = []
    for spec in inputs:
        name, path = reader.split(spec, input_names)
        place = _relative(path, home)
        entries.append(_quote(f"{name}={place}" if name else place))
    return f"    inputs: [{', '.join(entries)}]"


def _generation(model: Model, proto: "pb.ModelProto") -> list[str]:
    from onnx_matrix.cases.generation import default_shapes

    shapes = default_shapes(model, proto)
    ports = [port for port in model.inputs if port.name in shapes]
    dims = {}
    for port in ports:
        for dim, size in zip(port.shape or (), shapes[port.name], strict=False):
            if isinstance(dim, str):
                dims[dim] = size
    lines = [
        "    # These inputs are generated. Real ones find more: write `inputs: batch.npz` in their place.",
        "    inputs:",
        "      seed: 0",
        "      # samples: 3",
    ]
    if dims:
        sizes = ", ".join(f"{_quote(dim)}: {size}" for dim, size in dims.items())
        lines.append(f"      # dims: {{{sizes}}}")
    if ports:
        lines.append(f"      # shapes: {{{_quote(ports[0].name)}: {list(shapes[ports[0].name])}}}")
    floats = [port for port in ports if is_float(port.dtype)]
    if floats:
        lines.append(f"      # ranges: {{{_quote(floats[0].name)}: [0, 1]}}")
    return lines


def _tolerance(model: Model) -> list[str]:
    output = next((port for port in model.outputs if is_float(port.dtype)), model.outputs[0])
    return [
        "    # The default limit follows the model's precision. An output can have its own atol and rtol,",
        "    # or `cosine`, `top_k`, `mask` or `ignore: true`.",
        f"    # tolerance: {{{_quote(output.name)}: {{atol: 1.0e-4, rtol: 1.0e-3}}}}",
    ]


def _relative(path: Path, home: Path) -> str:
    try:
        # `..` starts from a folder's real place. A linked file stays so: its data is beside it.
        return Path(os.path.relpath(path.absolute().parent.resolve() / path.name, home.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.absolute().as_posix()


def _escape(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _quote(text: str) -> str:
    if re.fullmatch(r"(\.\./)*[A-Za-z_][A-Za-z0-9_./-]*", text) and text.lower() not in _YAML_WORDS:
        return text
    return _escape(json.dumps(text, ensure_ascii=False))
