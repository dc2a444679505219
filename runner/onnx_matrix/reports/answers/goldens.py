"""The answer of `golden`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import oslex

from onnx_matrix.judging import Golden
from onnx_matrix.reports.document import ScreenBlock, Summary, Text


def as_json(goldens: Mapping[Path, Golden]) -> dict[str, Any]:
    entries = [
        {
            "folder": str(folder),
            "origin": golden.origin,
            "description": golden.description,
            "warnings": golden.warnings,
        }
        for folder, golden in goldens.items()
    ]
    return {"goldens": entries}


def summary(goldens: Mapping[Path, Golden], into: str) -> Summary:
    blocks: list[ScreenBlock] = []
    for folder, golden in goldens.items():
        sentences = " ".join([golden.description, *golden.warnings])
        blocks.append(Text(f"{folder}: {sentences}", "note"))
    blocks.append(Text(f"Use it with --golden {oslex.quote(into)}", "line"))
    return [blocks]
