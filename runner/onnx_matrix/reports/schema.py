"""The JSON Schema of what `--json` prints, derived from the records that it is printed from.

`python -m onnx_matrix.reports.schema` prints it. results.schema.json is a copy, for other languages to read.
"""

import json
from types import GenericAlias
from typing import Any, Literal, get_type_hints

import msgspec

from onnx_matrix.diagnosis.findings import Bisection, Explanation, Reduction, Window
from onnx_matrix.hunts.records import Hunt
from onnx_matrix.qualification import Qualification
from onnx_matrix.reports.formats import as_json


def _record(name: str, base: type, without: str = "", **added: Any) -> Any:
    """Make a record type with the fields of `base`, less one and with more."""
    fields = get_type_hints(base) | added
    return msgspec.defstruct(name, [(key, kind) for key, kind in fields.items() if key != without])


def json_schema() -> dict[str, Any]:
    stamp = Literal[1]
    code = Literal[0, 1, 3]
    explained = _record(
        "Explained",
        Explanation,
        without="reduction",
        exit_code=code,
        windows=list[Window],
        optimizers=list[str],
        bundle=str | None,
        reduced=_record("Reduced", Reduction, ops=list[str]) | None,
    )
    answers = [
        _record("run", as_json.RunAnswer, format=stamp, exit_code=code),
        _record("plan", as_json.PlanAnswer, format=stamp),
        _record("bisect", Bisection, format=stamp, exit_code=code),
        _record("explain", explained, format=stamp),
        _record(
            "qualify",
            Qualification,
            format=stamp,
            exit_code=code,
            newest=str | None,
            conclusion=str,
            explanations=GenericAlias(list, explained),
        ),
        _record("hunt", Hunt, format=stamp, exit_code=code),
        _record("error", as_json.ErrorAnswer, format=stamp),
    ]
    references, definitions = msgspec.json.schema_components(answers)
    for definition in definitions.values():
        # A default is for making a record. In an answer, every key is present.
        definition["required"] = list(definition["properties"])
        for field in definition["properties"].values():
            field.pop("default", None)
        for prose in ("title", "description"):
            definition.pop(prose, None)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "What onnx-matrix prints with --json",
        "description": "`collect` answers as `run` does. Keys are added without a new format number.",
        "oneOf": list(references),
        "$defs": definitions,
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
