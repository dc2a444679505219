"""The objects that `--json` prints."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, TypedDict

import msgspec

from onnx_matrix.cases import Case
from onnx_matrix.cases.suites import operator_of
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.errors import MatrixError
from onnx_matrix.judging import Difference, Evidence, Status, Unchecked
from onnx_matrix.judging.verdict import MetricValue, Noise, Region, Unwitnessed
from onnx_matrix.matrix import Matrix
from onnx_matrix.reports.run_notes import run_notes
from onnx_matrix.storage import FORMAT

Json = dict[str, Any]


class ErrorEntry(TypedDict):
    code: str
    message: str
    remedy: str


class ErrorAnswer(TypedDict):
    error: ErrorEntry


class PlannedCell(TypedDict):
    cell: str
    runtime: str
    version: str
    os: str
    arch: str
    cuda: bool
    webgpu: bool
    options: dict[str, str]
    optional: bool


class PlanAnswer(TypedDict):
    cases: list[str]
    cells: list[PlannedCell]
    latest: dict[str, str]


class Place(TypedDict):
    case: str
    cell: str


class ResultEntry(Place):
    status: Status
    identical: bool
    expected: bool
    finding: bool
    expected_status: str
    why: str
    reason: str
    detail: str
    differences: tuple[Difference, ...]
    not_compared: tuple[Unchecked, ...]
    unwitnessed: Unwitnessed | None
    largest_error: float
    noise: float | None
    regions: int
    wrong_regions: tuple[Region, ...]
    metrics: tuple[MetricValue, ...]
    via: str | None
    emulated: bool
    cached: bool
    seconds: float
    log: str


class GoldenEntry(TypedDict):
    origin: str
    description: str
    warnings: tuple[str, ...]


class CaseEntry(TypedDict):
    case: str
    operator: str | None
    notes: tuple[str, ...]
    not_reached: tuple[str, ...]
    golden: GoldenEntry
    noise: Noise | None


class CellEntry(TypedDict):
    ran: dict[str, str]
    packages: tuple[str, ...]


class RunAnswer(TypedDict):
    exit_code: int
    folder: str | None
    summary: dict[Status, int]
    results: list[ResultEntry]
    golden_cells: list[Place]
    cases: list[CaseEntry]
    cells: dict[str, CellEntry]
    notes: list[str]


def encode(answer: Json) -> bytes:
    return _compact({"format": FORMAT, **answer}) + b"\n"


def _compact(item: object) -> bytes:
    try:
        return msgspec.json.encode(item)
    except UnicodeEncodeError:  # a path that is not valid text
        return json.dumps(msgspec.to_builtins(item), separators=(",", ":")).encode()


def of_error(error: MatrixError) -> Json:
    return dict(ErrorAnswer(error={"code": error.code, "message": error.message, "remedy": error.remedy}))


def of_plan(matrix: Matrix, latest: dict[str, str]) -> Json:
    optional = set(matrix.optional)
    cells: list[PlannedCell] = [
        {
            "cell": str(cell),
            "runtime": cell.runtime,
            "version": cell.version,
            "os": cell.real_os,
            "arch": cell.real_arch,
            "cuda": cell.cuda,
            "webgpu": cell.webgpu,
            "options": dict(cell.options),
            "optional": cell in optional,
        }
        for cell in matrix.cells
    ]
    return dict(PlanAnswer(cases=[entry.source.name for entry in matrix.cases], cells=cells, latest=latest))


def of_run(run: Run) -> Json:
    return _without_results(run) | {"results": [of_result(result) for result in run.results]}


def run_in_pieces(run: Run) -> Iterator[bytes]:
    """Give `encode(of_run(run))` in pieces, without holding every result's entry at once."""
    head, mark, tail = encode(_without_results(run)).partition(b',"results":[')
    yield head + mark
    for number, result in enumerate(run.results):
        entry = _compact(of_result(result))
        yield b"," + entry if number else entry
    yield tail


def _without_results(run: Run) -> Json:
    answer: RunAnswer = {
        "exit_code": run.exit_code,
        "folder": str(run.folder) if run.folder else None,
        "summary": dict(Counter(result.status for result in run.results)),
        "results": [],
        "golden_cells": [{"case": result.case, "cell": str(result.cell)} for result in run.golden_cells],
        "cases": [_of_case(spec.case, run.evidence[spec.case.name]) for spec in run.plan.subjects],
        "cells": _of_cells(run),
        "notes": run_notes(run),
    }
    return dict(answer)


def _of_cells(run: Run) -> dict[str, CellEntry]:
    """Say what really ran on each cell. An outcome with outputs knows the most, so it is taken last."""
    results = sorted((*run.results, *run.golden_cells), key=lambda result: result.outcome.state == "ok")
    outcomes = {result.cell: result.outcome for result in results}
    return {
        str(cell): {"ran": outcome.ran, "packages": outcome.packages} for cell, outcome in outcomes.items()
    }


def of_result(result: Result) -> ResultEntry:
    verdict = result.verdict
    outcome = result.outcome
    return {
        "case": result.case,
        "cell": str(result.cell),
        "status": verdict.status,
        "identical": verdict.identical,
        "expected": result.expected,
        "finding": result.is_finding,
        "expected_status": result.expectation.status if result.expectation else "pass",
        "why": result.expectation.why if result.expectation else "",
        "reason": verdict.reason,
        "detail": verdict.detail,
        "differences": verdict.differences,
        "not_compared": verdict.unchecked,
        "unwitnessed": verdict.unwitnessed,
        "largest_error": verdict.largest,
        "noise": verdict.noise,
        "regions": verdict.regions,
        "wrong_regions": verdict.wrong_regions,
        "metrics": verdict.metrics,
        "via": outcome.ran.get("via"),
        "emulated": outcome.emulated,
        "cached": outcome.cached,
        "seconds": round(outcome.seconds, 4),
        "log": outcome.log if verdict.status != "pass" else "",
    }


def _of_case(case: Case, evidence: Evidence) -> CaseEntry:
    golden = evidence.golden
    return {
        "case": case.name,
        "operator": operator_of(case.source),
        "notes": case.notes,
        "not_reached": case.not_reached,
        "golden": {"origin": golden.origin, "description": golden.description, "warnings": golden.warnings},
        "noise": evidence.noise,
    }
