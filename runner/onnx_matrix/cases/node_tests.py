"""A program that writes ONNX's node tests, which onnx holds as code, into a folder in the test layout."""

import json
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper

from onnx_matrix import storage
from onnx_matrix.cases import suites
from onnx_matrix.graph.ir_versions import needed_by_types
from onnx_matrix.graph.proto import all_nodes

# Runtimes promise nothing below this opset, so a test goes there if its operators are the same there.
_OLDEST_OPSET = 7


def build(folder: Path) -> None:
    from onnx.backend.test.case import node
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some tests overflow on purpose
        tests = [test for test in load_model_tests(kind="node") if test.model]
        if not tests:  # this release's loader lists only files
            tests = node.collect_testcases("")
    by_name: dict[str, Any] = {test.name: test for test in tests}
    index = {}
    for name, test in sorted(by_name.items()):
        unexpanded = by_name.get(name.rpartition("_expanded")[0], test)
        index[name] = unexpanded.model.graph.node[0].op_type
        _write(test, folder / name)
    storage.save(folder / suites.INDEX, index)


def _write(test: Any, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(with_lowest_versions(test.model).SerializeToString())
    (folder / "data.json").write_text(json.dumps({"atol": test.atol, "rtol": test.rtol}))
    for number, (inputs, outputs) in enumerate(test.data_sets):
        place = folder / f"test_data_set_{number}"
        place.mkdir()
        _write_side(place, "input", test.model.graph.input, inputs)
        _write_side(place, "output", test.model.graph.output, outputs)


def _write_side(folder: Path, side: str, ports: Iterable[onnx.ValueInfoProto], items: Iterable[Any]) -> None:
    for position, (port, item) in enumerate(zip(ports, items, strict=True)):
        (folder / f"{side}_{position}.pb").write_bytes(_to_message(item, port).SerializeToString())


def _to_message(item: Any, port: onnx.ValueInfoProto) -> Any:
    if isinstance(item, onnx.TensorProto):
        named = onnx.TensorProto.FromString(item.SerializeToString())
        named.name = port.name
        return named
    writers: dict[str, Any] = {
        "map_type": numpy_helper.from_dict,
        "optional_type": numpy_helper.from_optional,
        "sequence_type": numpy_helper.from_list,
    }
    if writer := writers.get(port.type.WhichOneof("value") or ""):
        return writer(item, port.name)
    return numpy_helper.from_array(np.asarray(item), port.name)


def with_lowest_versions(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model at the lowest opsets and IR version that leave its schemas and types as they are."""
    used: dict[str, set[str]] = defaultdict(set)
    for node in all_nodes(model):
        used[node.domain].add(node.op_type)
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    if model.functions:  # they import opsets of their own, which must stay in step
        return copy
    for entry in copy.opset_import:
        entry.version = _lowest_opset(used[entry.domain], entry.domain, entry.version)
    # An opset that is still in development is in no table.
    by_opset = [
        helper.OP_SET_ID_VERSION_MAP.get((entry.domain or "ai.onnx", entry.version), model.ir_version)
        for entry in copy.opset_import
        if entry.domain in ("", "ai.onnx", "ai.onnx.ml")
    ]
    copy.ir_version = max(*by_opset, *needed_by_types(model), 4)
    return copy


def _lowest_opset(operators: set[str], domain: str, declared: int) -> int:
    """The lowest opset in which the operators are what they are in the declared one."""

    def schemas(version: int) -> dict[str, int]:
        return {name: defs.get_schema(name, version, domain).since_version for name in operators}

    try:
        lowest = max(schemas(declared).values(), default=1)
        is_old = not domain and lowest < _OLDEST_OPSET
        if is_old and schemas(_OLDEST_OPSET) == schemas(declared):
            return _OLDEST_OPSET
        return lowest
    except defs.SchemaError:
        return declared


if __name__ == "__main__":
    build(Path(sys.argv[1]))
