"""The Python worker's tables, as the JavaScript worker reads them. Run this file to write them again."""

import json
from pathlib import Path

from onnx_matrix import worker
from onnx_matrix.worker.adapters import ort, ort_names, ort_optimizers, ort_options, refusals

FILE = Path(worker.__file__).with_name("web") / "tables.json"


def text() -> str:
    tables = {
        "optimizers": sorted(ort_names.KNOWN),
        "unlogged": sorted(ort_names.RULES.union(ort_optimizers._INSTANCES)),
        "always_run": ort_names.ALWAYS_RUN,
        "renamed": ort_names._RENAMED,
        "switches": sorted(ort_options._SWITCHES),
        "option_for": ort_options._OPTION_FOR,
        "refusal": ort._REFUSAL,
        "lacks": refusals._LACKS,
        "own_names": refusals._NAMES,
    }
    return json.dumps(tables, indent=2) + "\n"


if __name__ == "__main__":
    FILE.write_text(text())
