"""The objects that `--json` prints."""

import json
from collections import Counter
from typing import Any

import msgspec

from onnx_matrix.collector import Result, Run
from onnx_matrix.errors import MatrixError
from onnx_matrix.judging import Evidence
from onnx_matrix.matrix import Matrix
from onnx_matrix.storage import FORMAT

Json = dict[str, Any]


def encode(answer: Json) -> bytes:
    try:
        return msgspec.json.encode({"format": FORMAT, **answer}) + b"\n"
    except UnicodeEncodeError:  # a path that is not valid text
        return json.dumps(msgspec.to_builtins({"format": FORMAT, **answer})).encode() + b"\n"


def of_error(error: MatrixError) -> Json:
    return {"error": {"code": error.code, "message": error.message, "remedy": error.remedy}}


def of_plan(matrix: Matrix) -> Json:
    optional = set(matrix.optional)
    cells = [
        {
            "cell": str(cell),
            "runtime": cell.runtime,
            "version": cell.version,
            "arch": cell.real_arch,
            "cuda": cell.cuda,
            "options": dict(cell.options),
            "optional": cell in optional,
        }
        for cell in matrix.cells
    ]
    return {"cases": [entry.source.name for entry in matrix.cases], "cells": cells}


def of_run(run: Run) -> Json:
    everything = (*run.results, *run.golden_cells)
    return {
        "exit_code": run.exit_code,
        "folder": str(run.folder) if run.folder else None,
        "summary": dict(Counter(result.status for result in run.results)),
        "results": [of_result(result) for result in run.results],
        "golden_cells": [{"case": result.case, "cell": str(result.cell)} for result in run.golden_cells],
        "cases": [
            {"case": s.case.name, "notes": s.case.notes, **_of_evidence(run.evidence[s.case.name])}
            for s in run.plan.subjects
        ],
        "cells": {
            str(result.cell): {"ran": result.outcome.ran, "packages": result.outcome.packages}
            for result in sorted(everything, key=lambda result: result.outcome.state == "ok")
        },
    }


def of_result(result: Result) -> Json:
    verdict, outcome = result.verdict, result.outcome
    return {
        "case": result.case,
        "cell": str(result.cell),
        "status": verdict.status,
        "identical": verdict.identical,
        "expected": result.expected,
        "expected_status": result.expectation.status if result.expectation else "pass",
        "why": result.expectation.why if result.expectation else "",
        "reason": verdict.reason,
        "detail": verdict.detail,
        "differences": verdict.differences,
        "noise": verdict.noise,
        "via": outcome.ran.get("via"),
        "emulated": outcome.emulated,
        "cached": outcome.cached,
        "seconds": round(outcome.seconds, 4),
        "log": outcome.log if verdict.status != "pass" else "",
    }


def _of_evidence(evidence: Evidence) -> Json:
    golden = evidence.golden
    return {
        "golden": {"origin": golden.origin, "description": golden.description, "warnings": golden.warnings},
        "noise": evidence.noise,
    }
